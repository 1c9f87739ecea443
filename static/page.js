// Small comforts for every page. Each page works without them.

for (const element of document.querySelectorAll("[data-needs-script]")) element.hidden = false;

// The server knows only UTC.
const localTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
for (const time of document.querySelectorAll("time[datetime]")) {
  time.title = localTime.format(new Date(time.dateTime));
}

// A second click would abandon the reply to the first. A click after this long is a deliberate retry.
const IMPATIENT_MS = 3000;
const sentAt = new Map();
addEventListener("pageshow", () => sentAt.clear());
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (event.submitter?.formMethod === "dialog") return;
  const question = event.submitter?.dataset.confirm;
  const repeated = event.timeStamp - (sentAt.get(form) ?? -Infinity) < IMPATIENT_MS;
  if (repeated || (question && !confirm(question))) event.preventDefault();
  else sentAt.set(form, event.timeStamp);
});

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  });
}
