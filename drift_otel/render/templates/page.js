"use strict";
const table = document.querySelector("nav table");
const rows = [...table.tBodies[0].rows];
const search = document.querySelector("nav input");
const filters = [...document.querySelectorAll("[data-only]")];
const listed = () => [...table.tBodies[0].rows].filter((row) => !row.hidden);
let current = null;

// The address names a run ("#r3") or one of its spans ("#r3-s002"), so the back button and links work.
function show() {
  const id = location.hash.slice(1);
  const row = rows.find((row) => row.dataset.run === id.split("-")[0]) ?? listed()[0] ?? rows[0];
  if (row !== current) {
    for (const article of document.querySelectorAll("article")) article.hidden = article.id !== row.dataset.run;
    current?.removeAttribute("aria-current");
    row.setAttribute("aria-current", "true");
    row.scrollIntoView({ block: "nearest" });
    current = row;
    const firstError = document.querySelector(`#${row.dataset.run} .timeline .harmful`);
    firstError?.scrollIntoView({ inline: "center" });
  }
  const span = id.includes("-") && document.getElementById(id);
  if (span) span.open = true;
  (span || document.getElementById(row.dataset.run)).scrollIntoView();
}

function sort(button) {
  const heading = button.parentElement;
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const value = (row) => sign * row.dataset[button.dataset.sort];
  table.tBodies[0].append(...[...rows].sort((a, b) => value(a) - value(b)));
}

function filter() {
  const only = filters.filter((button) => button.ariaPressed === "true").map((button) => button.dataset.only);
  const wanted = search.value.trim().toLowerCase();
  for (const row of rows) {
    const text = `${row.cells[1].textContent} ${row.dataset.answer}`.toLowerCase();
    row.hidden = (only.length > 0 && !only.includes(row.dataset.decision)) || !text.includes(wanted);
  }
  document.querySelector(".none").hidden = listed().length > 0;
}

for (const button of table.querySelectorAll("[data-sort]")) button.onclick = () => sort(button);
for (const row of rows) row.onclick = () => (location.hash = row.dataset.run);
for (const button of filters) {
  button.onclick = () => {
    button.ariaPressed = button.ariaPressed !== "true";
    filter();
  };
}
search.oninput = filter;
window.onhashchange = show;
document.onkeydown = (event) => {
  const move = { j: 1, k: -1 }[event.key];
  if (!move || event.target === search || event.ctrlKey || event.metaKey || event.altKey) return;
  const shown = listed();
  const next = shown[shown.indexOf(current) + move];
  if (next) {
    location.hash = next.dataset.run;
    show();
  }
};

sort(table.querySelector('[data-sort="rank"]'));
show();
