// Runs the passkey forms: asks the browser for a credential, and sends it with the form.

const PROBLEMS = {
  InvalidStateError: "This device already has a passkey for you.",
  NotAllowedError: "No passkey was used. Try again, or choose another way.",
};

async function credentialFor(form) {
  const options = JSON.parse(form.dataset.options);
  if (form.dataset.passkey === "create") {
    return navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) });
  }
  return navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) });
}

async function send(event) {
  event.preventDefault();
  const form = event.target;
  const button = form.querySelector("button");
  const problem = form.querySelector("[data-passkey-problem]");
  problem.hidden = button.disabled = true;
  try {
    form.elements.credential.value = JSON.stringify(await credentialFor(form));
    form.submit();
  } catch (error) {
    problem.querySelector(".notice > div").textContent = PROBLEMS[error.name] ?? error.message;
    problem.hidden = button.disabled = false;
    button.focus();
  }
}

if (window.PublicKeyCredential?.parseRequestOptionsFromJSON) {
  for (const notice of document.querySelectorAll("[data-passkey-missing]")) notice.hidden = true;
  for (const form of document.querySelectorAll("form[data-passkey]")) {
    form.hidden = false;
    form.addEventListener("submit", send);
    addEventListener("pageshow", () => (form.querySelector("button").disabled = false));
  }
}
