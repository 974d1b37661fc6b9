const js = require("@eslint/js");
const globals = require("globals");

// All that the sign may use. Add a name only if Safari 12 and Chrome 71 have it.
const SIGN_GLOBALS = ["document", "location", "setTimeout", "URL", "XMLHttpRequest", "Array", "JSON", "encodeURIComponent"];
const SIGN_MEMBERS = [
  "body className dataset getElementById href origin pathname textContent", // the page
  "onloadend open response responseType send timeout", // a request
  "find isArray parse toLocaleString", // the language
  "capacity count full key name state uncertain", // a space
].flatMap((names) => names.split(" "));
const TOO_NEW = "The sign must run on tablets of 2019: see scripts/eslint.config.cjs.";

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: ["error", "smart"], "prefer-const": "error", "no-implied-eval": "error" },
  },
  {
    files: ["**/sign.js"],
    languageOptions: { ecmaVersion: 2017, sourceType: "script" },
    rules: {
      "no-restricted-globals": [
        "error",
        ...Object.keys({ ...globals.browser, ...globals.builtin })
          .filter((name) => !SIGN_GLOBALS.includes(name))
          .map((name) => ({ name, message: TOO_NEW })),
      ],
      "no-restricted-syntax": [
        "error",
        { selector: `MemberExpression[property.name!=/^(${SIGN_MEMBERS.join("|")})$/]`, message: TOO_NEW },
      ],
    },
  },
];
