// What every page has: a light and a dark theme, tabs, and tables that sort.
"use strict";

function buttonFor(text, action) {
  const button = document.createElement("button");
  button.type = "button";
  button.textContent = text;
  button.addEventListener("click", action);
  return button;
}

function setUpTheme() {
  const root = document.documentElement;
  const button = document.getElementById("theme");
  const choose = dark => {
    root.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light" : "Dark";
    document.dispatchEvent(new Event("themechange"));
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => choose(system.matches));
  button.addEventListener("click", () => choose(root.dataset.theme !== "dark"));
  choose(system.matches);
}

function setUpTabs(tabs) {
  const sections = [...tabs.children];
  const show = chosen => sections.forEach((section, index) => {
    section.hidden = index !== chosen;
    buttons[index].setAttribute("aria-pressed", index === chosen);
  });
  const buttons = sections.map((section, index) =>
    buttonFor(section.querySelector("h2").textContent, () => show(index)));
  const bar = document.createElement("nav");
  bar.append(...buttons);
  tabs.prepend(bar);
  show(0);
}

const numberIn = cell => parseFloat(cell.textContent.replace(/[^\d.-]/g, "")) || 0;

// Each body of a table is a row and its details, which move together.
function sortBy(heading) {
  const table = heading.closest("table");
  const key = body => numberIn(body.rows[0].cells[heading.cellIndex]);
  table.append(...[...table.tBodies].sort((a, b) => key(b) - key(a)));
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", "descending");
}

// The largest share of a column fills its cell.
function drawBars(table) {
  const cells = [...table.querySelectorAll("td.share")];
  const most = [];
  for (const cell of cells) {
    most[cell.cellIndex] = Math.max(most[cell.cellIndex] ?? 0, numberIn(cell));
  }
  for (const cell of cells) {
    cell.style.setProperty("--share", `${100 * numberIn(cell) / (most[cell.cellIndex] || 1)}%`);
  }
}

setUpTheme();
document.querySelectorAll(".tabs").forEach(setUpTabs);
for (const heading of document.querySelectorAll("th.number")) {
  heading.replaceChildren(buttonFor(heading.textContent, () => sortBy(heading)));
}
document.querySelectorAll("table").forEach(drawBars);
