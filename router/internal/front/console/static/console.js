// Every page works without this file. It adds the viewer's time zone, copying, and a few conveniences.
"use strict";

// The server spells times in the zone that this cookie names. A page that was made for another is loaded again, once.
{
  const cookie = "shortring-zone=" + Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isSet = () => document.cookie.split("; ").includes(cookie);
  if (!isSet()) {
    document.cookie = cookie + "; path=/admin; max-age=31536000; samesite=lax";
    const madeFor = document.documentElement.dataset.zone;
    if (isSet() && madeFor && cookie !== "shortring-zone=" + madeFor) location.reload();
  }
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // Pages that are not https have no clipboard of that kind.
    const field = Object.assign(document.createElement("textarea"), { value: button.dataset.copy, className: "unseen" });
    button.after(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    button.focus();
    if (!copied) return;
  }
  const status = document.getElementById("status");
  button.firstChild.textContent = status.textContent = "Copied";
  setTimeout(() => ([button.firstChild.textContent, status.textContent] = ["Copy", ""]), 1500);
}

function addRule(button) {
  const last = button.previousElementSibling;
  const rule = last.cloneNode(true);
  for (const input of rule.querySelectorAll("input")) input.value = "";
  last.after(rule);
  rule.querySelector("input").focus();
}

function countTicked(form) {
  const boxes = [...form.querySelectorAll("[name=link]")];
  const ticked = boxes.filter((box) => box.checked).length;
  Object.assign(form.querySelector("[data-tick-all]"), { checked: ticked === boxes.length, indeterminate: ticked > 0 && ticked < boxes.length });
  document.getElementById("ticked").textContent = ticked + " selected";
}

// The numbers of the bar under the pointer come from the chart's table, so that the page has them only once.
function readOut({ currentTarget: chart, clientX, type }) {
  const bars = chart.querySelectorAll("rect");
  const { left, width } = chart.getBoundingClientRect();
  const at = type === "mouseleave" ? -1 : Math.floor(((clientX - left) / width) * bars.length);
  bars.forEach((bar, i) => bar.classList.toggle("pointed", i === at));
  const cells = document.getElementById("periods").tBodies[0].rows[at]?.cells;
  document.getElementById("readout").textContent = cells ? `${cells[0].textContent}: ${cells[1].textContent}` : "";
}

// A form that is sent this way keeps its chosen file, so that a preview can be followed by the import.
async function sendInPlace(form, button) {
  const result = document.getElementById("result");
  const body = new FormData(form, button);
  result.textContent = "Working…";
  form.inert = true;
  try {
    const reply = await fetch(form.getAttribute("action"), { method: "POST", body });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const fresh = page.getElementById("result") ?? page.querySelector("main") ?? page.body;
    const options = page.getElementById("import-options"); // with any error beside its field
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
  if (button?.matches("[data-tick-all]")) for (const box of button.form.querySelectorAll("[name=link]")) box.checked = button.checked;
});

// Said before it is sent, since a browser that is cut off in an upload may not show the server's answer.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-max-bytes]")) return;
  const tooLarge = target.files[0]?.size > Number(target.dataset.maxBytes);
  target.setCustomValidity(tooLarge ? "This file is too large for the console. The command “shortring import FILE” takes any size." : "");
  target.reportValidity();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[name=link], [data-tick-all]")) countTicked(target.form);
});

document.addEventListener("submit", (event) => {
  if (event.submitter?.matches("[data-in-place]")) {
    event.preventDefault();
    sendInPlace(event.target, event.submitter);
  }
});

document.addEventListener("DOMContentLoaded", () => {
  for (const control of document.querySelectorAll("[data-scripted]")) control.hidden = false;
  for (const button of document.querySelectorAll(".links [data-copy]")) button.ariaDescription = button.dataset.copy;
  for (const type of ["mousemove", "click", "mouseleave"]) document.querySelector(".chart")?.addEventListener(type, readOut);
  const regions = new Intl.DisplayNames("en", { type: "region" });
  for (const name of document.querySelectorAll("[data-region]")) {
    if (/^[A-Z]{2}$/.test(name.textContent)) name.textContent = regions.of(name.textContent);
  }
  if (!document.querySelector("[role=alert][autofocus], [aria-invalid=true]")) document.querySelector(".made [data-copy]")?.focus();
});

// The ticks are counted when the page is shown, which is after a browser has put back any that it remembers.
for (const type of ["DOMContentLoaded", "pageshow"]) {
  window.addEventListener(type, () => {
    for (const all of document.querySelectorAll("[data-tick-all]")) countTicked(all.form);
  });
}
