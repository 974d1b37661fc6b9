"""Says in plain words what the schema has found wrong with a setting."""

import re

_KINDS = {
    "float": "a number",
    "int": "a whole number",
    "bool": "true or false",
    "str": "text in quotes",
    "array": "a list in square brackets",
    "object": "a table",
}
_RULES = {
    r"Expected `\w+` <= (\S+?)(?:\.0)?": r"must be at most \1",
    r"Expected `\w+` >= (\S+?)(?:\.0)?": r"must be at least \1",
    r"Expected `str` of length <= (\d+)": r"may have at most \1 characters",
    r"Expected `array` of length <= (\d+)": r"may have at most \1 entries",
    r"Expected `\w+` of length >= 1": r"must not be empty",
    r"Expected `array` of length >= (\d+)": r"must have at least \1 entries",
    r"Expected `array` of length (\d+)(?:, got \d+)?": r"must have \1 entries",
    r"Expected `str` matching regex .*": r"has a character that cannot be used there",
}


def in_plain_words(message: str) -> str:
    """`message` is msgspec's."""
    reason, _, key = message.removesuffix("`").rpartition(" - at `$.")
    if " - at `$." not in message:
        reason, key = message, ""
    for pattern, rule in _RULES.items():
        if match := re.fullmatch(pattern, reason):
            return f"`{key}` {match.expand(rule)}"
    if (match := re.match(r"Expected `(\w+)", reason)) and match[1] in _KINDS:
        return f"`{key}` must be {_KINDS[match[1]]}"
    reason = reason.replace("Object contains unknown field", "unknown key")
    reason = reason.replace("Object missing required field", "missing key")
    return f"{reason} in `{key}`" if key else reason
