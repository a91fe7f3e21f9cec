// Every page works without this file. It adds the viewer's time zone, copying, and a few conveniences.
"use strict";

// The console may be under a base path, so its address is taken from the address of this script.
const consoleURL = new URL("..", document.currentScript.src);

// The server formats times in the zone that this cookie names. If the page was rendered for a different zone, it is
// reloaded once.
{
  const cookie = "shortring-zone=" + Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isSet = () => document.cookie.split("; ").includes(cookie);
  if (!isSet()) {
    const path = consoleURL.pathname.slice(0, -1);
    document.cookie = `${cookie}; path=${path}; max-age=31536000; samesite=lax`;
    const madeFor = document.documentElement.dataset.zone;
    if (isSet() && madeFor && cookie !== "shortring-zone=" + madeFor) location.reload();
  }
}

// The parameter "resume" names work that has led to this page. A reload or a bookmark must not get that old answer.
{
  const here = new URL(location);
  if (here.searchParams.has("resume") && !document.querySelector("[http-equiv=refresh]")) {
    here.searchParams.delete("resume");
    history.replaceState(null, "", here);
  }
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // navigator.clipboard is missing on pages without HTTPS, so the text is copied from a temporary field instead.
    const field = Object.assign(document.createElement("textarea"), { value: button.dataset.copy, className: "unseen" });
    button.after(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    button.focus();
    if (!copied) return;
  }
  const status = document.getElementById("status");
  button.firstChild.textContent = "Copied";
  status.textContent = "Copied";
  setTimeout(() => {
    button.firstChild.textContent = "Copy";
    status.textContent = "";
  }, 1500);
}

function addRule(button) {
  const last = button.previousElementSibling;
  const rule = last.cloneNode(true);
  for (const input of rule.querySelectorAll("input")) input.value = "";
  last.after(rule);
  rule.querySelector("input").focus();
}

function countTicked(form) {
  const boxes = [...form.querySelectorAll("[name=link]:enabled")];
  const ticked = boxes.filter((box) => box.checked).length;
  Object.assign(form.querySelector("[data-tick-all]"), {
    checked: ticked > 0 && ticked === boxes.length,
    indeterminate: ticked > 0 && ticked < boxes.length,
  });
  document.getElementById("ticked").textContent = ticked + " selected";
}

// offerTags gives a control a list of suggestions, and fills it with the tags that complete the control's text. It asks
// only once the typing pauses.
function offerTags(control) {
  const list = Object.assign(document.createElement("datalist"), { id: control.id + "-offers" });
  document.body.append(list);
  control.setAttribute("list", list.id);
  let pause;
  async function ask() {
    const typed = control.value;
    const url = new URL("tags/complete", consoleURL);
    url.searchParams.set(control.dataset.completes, typed);
    // A control works without suggestions, so an error only leaves them out.
    const texts = await fetch(url).then((reply) => reply.json()).catch(() => []);
    if (control.value === typed) list.replaceChildren(...texts.map((text) => new Option("", text)));
  }
  control.addEventListener("input", () => {
    clearTimeout(pause);
    if (control.value) pause = setTimeout(ask, 200);
  });
}

// readOut highlights the bar under the pointer, and shows its period and clicks. It reads them from the chart's table,
// so that the page need not contain them twice.
function readOut({ currentTarget: chart, clientX, type }) {
  const bars = chart.querySelectorAll("rect");
  const { left, width } = chart.getBoundingClientRect();
  const at = type === "mouseleave" ? -1 : Math.floor(((clientX - left) / width) * bars.length);
  bars.forEach((bar, i) => bar.classList.toggle("pointed", i === at));
  const cells = document.getElementById("periods").tBodies[0].rows[at]?.cells;
  document.getElementById("readout").textContent = cells ? `${cells[0].textContent}: ${cells[1].textContent}` : "";
}

// checkFile reports whether the chosen file can still be read. A browser refuses to read a file that has changed since
// it was chosen, so the user is then asked to choose it again.
async function checkFile(form) {
  const chooser = form.elements.file;
  try {
    await chooser.files[0].arrayBuffer();
    return true;
  } catch {
    const textContent = `${chooser.files[0].name} has changed or moved since you chose it. Choose it again; your options are kept.`;
    document.getElementById("result").replaceChildren(Object.assign(document.createElement("p"), { className: "notice bad", textContent }));
    chooser.value = "";
    chooser.focus();
    return false;
  }
}

// sendInPlace posts the import form without leaving the page, and shows the result. The form keeps its chosen file, so
// the user can import the file after a preview without choosing it again.
async function sendInPlace(form, button) {
  const result = document.getElementById("result");
  const body = new FormData(form, button);
  result.textContent = "Working…";
  form.inert = true;
  try {
    const reply = await fetch(form.getAttribute("action"), { method: "POST", body });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const fresh = page.getElementById("result") ?? page.querySelector("main") ?? page.body;
    // The options are replaced too, because the new ones show any error beside its field.
    const options = page.getElementById("import-options");
    if (options) document.getElementById(options.id).replaceWith(options);
    result.replaceChildren(...fresh.childNodes);
  } catch {
    result.textContent = "The server did not answer. Trying again adds no link twice.";
  }
  form.inert = false;
  result.focus();
  result.querySelector(".bad")?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy], [data-add-rule], [data-tick-all]");
  if (button?.matches("[data-copy]")) copy(button);
  if (button?.matches("[data-add-rule]")) addRule(button);
  if (button?.matches("[data-tick-all]")) for (const box of button.form.querySelectorAll("[name=link]:enabled")) box.checked = button.checked;
});

// A file that is too large is reported before the upload. If the server interrupted the upload instead, the browser
// might not show the server's error.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-max-bytes]")) return;
  const tooLarge = target.files[0]?.size > Number(target.dataset.maxBytes);
  target.setCustomValidity(tooLarge ? "This file is too large for the console. The command “shortring import FILE” takes any size." : "");
  target.reportValidity();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[name=link], [data-tick-all]")) countTicked(target.form);
});

// checkedForm is the import form while it is being submitted again, after its file has been checked.
let checkedForm = null;

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.id !== "import" || form === checkedForm) return;
  event.preventDefault();
  if (!(await checkFile(form))) return;
  if (button?.matches("[data-in-place]")) return sendInPlace(form, button);
  checkedForm = form;
  form.requestSubmit(button);
  checkedForm = null;
});

document.addEventListener("DOMContentLoaded", () => {
  for (const control of document.querySelectorAll("[data-scripted]")) control.hidden = false;
  for (const button of document.querySelectorAll(".links [data-copy]")) button.ariaDescription = button.dataset.copy;
  for (const type of ["mousemove", "click", "mouseleave"]) document.querySelector(".chart")?.addEventListener(type, readOut);
  for (const control of document.querySelectorAll("[data-completes]")) offerTags(control);
  document.querySelector("[data-goes-on]")?.requestSubmit();
  const regions = new Intl.DisplayNames("en", { type: "region" });
  for (const name of document.querySelectorAll("[data-region]")) {
    if (/^[A-Z]{2}$/.test(name.textContent)) name.textContent = regions.of(name.textContent);
  }
  if (!document.querySelector("[role=alert][autofocus], [aria-invalid=true]")) document.querySelector(".made [data-copy]")?.focus();
});

// The selected links are counted again on pageshow, which comes after the browser has restored any checkboxes that it
// remembers.
for (const type of ["DOMContentLoaded", "pageshow"]) {
  window.addEventListener(type, () => {
    for (const all of document.querySelectorAll("[data-tick-all]")) countTicked(all.form);
  });
}
