// The login form. It imports nothing, since nothing else is served before the login.

const form = document.querySelector("form");

form.onsubmit = async (event) => {
  event.preventDefault();
  const output = form.querySelector("output");
  output.value = "";
  try {
    const body = JSON.stringify({ password: form.elements.password.value });
    const response = await fetch("api/login", { method: "POST", headers: { "X-Doorsill": "1" }, body });
    if (response.ok) location.reload();
    else output.value = await response.text();
  } catch {
    output.value = "The device does not answer.";
  }
};
