"use strict";
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const table = one("nav table"), search = one("nav input"), pane = one("#run");
const rows = [...table.tBodies[0].rows];
const CAUSES = ["fault", "tool", "agent", "next"];
const phone = matchMedia("(max-width: 860px)");
let listed = [], listing = null, current = null, chosen = null;

// The address holds all that is on view, so links, reloads and the Back button work.
const state = () => new URLSearchParams(location.hash.slice(1));
function go(changes, replace = false) {
  const next = state();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  if (`${next}` !== `${state()}`) replace ? location.replace(`#${next}`) : (location.hash = `${next}`);
  show();
}
const open = (row, replace) => go({ run: row?.dataset.run, sentence: "", view: "" }, replace);

// A run's markup and its saved report are inert text until they are needed.
const record = (row) => (row.record ??= JSON.parse(one(`#record-${row.dataset.number}`).textContent));
const searched = (row) => (row.text ??= ["id", "question", "answer"].map((key) => record(row)[key]).join(" ").toLowerCase());

function list() {
  const now = state(), settings = JSON.stringify(["only", "q", "sort", ...CAUSES].map((name) => now.get(name)));
  if (settings === listing) return;
  listing = settings;
  const only = now.get("only")?.split(",") ?? [], wanted = now.get("q")?.toLowerCase().split(/\s+/) ?? [];
  const causes = CAUSES.filter((name) => now.has(name));
  const [, minus, key] = /^(-?)(rank|number|doubts)$/.exec(now.get("sort")) ?? ["", "", "rank"];
  const sorted = [...rows].sort((a, b) => (minus ? -1 : 1) * (a.dataset[key] - b.dataset[key]));
  for (const row of rows) {
    row.hidden = (only.length > 0 && !only.includes(row.dataset.decision))
      || !causes.every((name) => row.dataset[name]?.split("\n").includes(now.get(name)))
      || !wanted.every((word) => searched(row).includes(word));
  }
  listed = sorted.filter((row) => !row.hidden);
  table.tBodies[0].replaceChildren(...sorted);
  for (const button of all("[data-sort]")) {
    button.parentElement.ariaSort = button.dataset.sort !== key ? null : minus ? "descending" : "ascending";
  }
  for (const button of all("nav [data-only]")) button.ariaPressed = only.includes(button.dataset.only);
  search.value = now.get("q") ?? "";
  one("#clear").hidden = causes.length === 0;
  one("#clear span").textContent = causes.map((name) => now.get(name)).join(", ");
  one(".none").hidden = listed.length > 0;
}

function show() {
  list();
  const now = state(), id = now.get("run") ?? (rows.length === 1 && !now.has("view") ? rows[0].dataset.run : null);
  const known = rows.find((row) => row.dataset.run === id) ?? null;
  const row = known?.hidden ? null : known;
  document.body.dataset.view = id !== null ? "run" : now.get("view") === "list" ? "list" : "overview";
  one("#overview").hidden = id !== null;
  one("#absent").hidden = id === null || row !== null;
  one("#absent").textContent = known ? "No run matches." : `The run “${id}” was not found on this page.`;
  for (const other of [current ?? one('nav tr:has([tabindex="0"])')].filter(Boolean)) {
    other.ariaCurrent = null;
    one("a", other).tabIndex = -1;
  }
  if (row ?? listed[0]) one("a", row ?? listed[0]).tabIndex = 0;
  if (row) row.ariaCurrent = "true";
  if (row !== current) {
    current = row;
    chosen = null;
    pane.innerHTML = row ? one(`#markup-${row.dataset.number}`).textContent : "";
    row?.scrollIntoView({ block: "nearest" });
    scrollTo(0, 0);
    for (const piece of new Map(all(".sentence", pane).map((piece) => [piece.dataset.sentence, piece])).values()) {
      piece.dataset.grade = `${piece.classList[1]}${piece.matches(".cut") ? ", cut" : ""}`;
    }
    const timeline = one(".timeline", pane), firstError = one(".timeline .harmful", pane);
    if (firstError) timeline.scrollLeft = firstError.offsetLeft - timeline.offsetLeft - timeline.clientWidth / 2;
  }
  const worst = ["conflicting", "missing", "unchecked", "weak", "direct"].map((grade) => one(`.sentence.${grade}`, pane));
  choose(now.get("sentence") ?? (phone.matches ? null : worst.find(Boolean)?.dataset.sentence) ?? null);
  showMarks();
}

// Shows a sentence's claims beside the answer.
function choose(index) {
  const panel = one("aside", pane), pieces = all(".sentence", pane).filter((piece) => piece.dataset.sentence === index);
  if (!panel || index === chosen) return;
  chosen = pieces.length ? index : null;
  for (const piece of all(".chosen", pane)) piece.classList.remove("chosen");
  for (const piece of pieces) piece.classList.add("chosen");
  panel.hidden = chosen === null;
  const ids = pieces[0]?.dataset.claims.split(" ") ?? [];
  const claims = all("details.claim", pane).filter((claim) => ids.includes(claim.dataset.claim)).map((claim) => {
    const copy = document.createElement("section");
    copy.append(one("summary .badge", claim).cloneNode(true), one("summary .text", claim).cloneNode(true), one(".grounds", claim).cloneNode(true));
    return copy;
  });
  const nothing = pieces[0]?.matches(".unchecked") ? "No judge read this." : "This was not read as a claim of fact.";
  one(".claims", panel).replaceChildren(...(claims.length ? claims : [nothing]));
  all("figure", panel).forEach(openAtQuote);
  if (phone.matches) pieces[0]?.scrollIntoView();  // The panel covers the lower half of the screen.
}

// Replaces an excerpt by the whole result, scrolled to the quote.
function openAtQuote(figure) {
  const box = one("blockquote", figure), mark = one("mark", box);
  const whole = all("[data-whole]", pane).find((step) => step.dataset.whole === figure.dataset.step)?.textContent ?? "";
  const at = whole.indexOf(mark.textContent);
  if (at >= 0) box.replaceChildren(whole.slice(0, at), mark, whole.slice(at + mark.textContent.length));
  box.scrollTop = mark.offsetTop - 48;
}

// A mark belongs to a run's id, question and answer, so it also outlives a page that is written again.
const PREFIX = "drift-otel:mark:1:", unsaved = new Map();
function marksOf(row) {
  try {
    return unsaved.get(row) ?? JSON.parse(localStorage.getItem(PREFIX + row.dataset.digest)) ?? { sentences: [] };
  } catch {
    return { sentences: [] };
  }
}
const isMarked = (marks) => marks.bad !== undefined || marks.sentences.length > 0;
const isBad = (marks) => marks.bad ?? (marks.sentences.some((mark) => mark.bad) || undefined);
const markOn = (marks, sentence) => marks.sentences.find((mark) => mark.start === sentence.start);

function mark(what, bad) {
  if (!current || (what === "sentence" && chosen === null)) return;
  const marks = marksOf(current);
  if (what === "run") {
    marks.bad = marks.bad === bad ? undefined : bad;
  } else {
    const { start, end } = record(current).sentences[chosen], old = markOn(marks, { start });
    marks.sentences = [...marks.sentences.filter((mark) => mark !== old), ...(old?.bad === bad ? [] : [{ start, end, bad }])];
  }
  try {
    localStorage.setItem(PREFIX + current.dataset.digest, JSON.stringify(marks));
  } catch {
    unsaved.set(current, marks);
    one("#unsaved").hidden = false;
  }
  showMarks(true);
}

function showMarks(everywhere = false) {
  const word = (bad) => (bad === undefined ? "" : bad ? "wrong" : "right");
  if (everywhere) {
    let count = 0;
    for (const row of rows) {
      const marks = marksOf(row), shown = word(isBad(marks)) || (isMarked(marks) ? "in part" : "");
      if ((row.cells[0].dataset.mark ?? "") !== shown) row.cells[0].dataset.mark = shown;
      count += isMarked(marks);
    }
    one("#export").textContent = `Export ${count} marked run${count === 1 ? "" : "s"}`;
    one("#export").disabled = count === 0;
  }
  if (!current) return;
  const marks = marksOf(current), on = (index) => markOn(marks, record(current).sentences[index] ?? {})?.bad;
  for (const piece of all("[data-grade]", pane)) piece.dataset.mark = word(on(piece.dataset.sentence));
  for (const button of all("[data-marks]", pane)) {
    button.ariaPressed = button.value === word(button.dataset.marks === "run" ? marks.bad : on(chosen));
  }
}

function exportMarks() {
  const lines = rows.filter((row) => isMarked(marksOf(row))).map((row) => {
    const marks = marksOf(row);
    return `${JSON.stringify({ ...record(row), label: { ...marks, bad: isBad(marks) } })}\n`;
  });
  const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  Object.assign(document.createElement("a"), { href, download: "marks.jsonl" }).click();
}

// The open run follows the list.
function filter(changes, replace = false) {
  go(changes, replace);
  if (state().has("run") && !current && listed[0]) open(listed[0], true);
}
function moveRun(by) {
  const next = listed[listed.indexOf(current) + by];
  if (next) open(next);
}
function moveSentence(by) {
  const sentences = all("[data-claims]", pane);
  const next = sentences[sentences.findIndex((piece) => piece.dataset.sentence === chosen) + by];
  next?.focus();
  next?.click();
}

const CLICKS = {
  "#skip": () => one("main").focus(),
  "#export": exportMarks,
  "#clear": () => filter(Object.fromEntries(CAUSES.map((name) => [name, ""]))),
  "#close": () => go({ sentence: "" }, true),
  "[data-view]:not(body)": ({ dataset }) => go({ run: "", sentence: "", view: dataset.view }),
  "[data-move]": ({ dataset }) => moveRun(+dataset.move),
  "[data-marks]": ({ dataset, value }) => mark(dataset.marks, value === "wrong"),
  "[data-sentence]": ({ dataset }) => go({ sentence: dataset.sentence }, true),
  "tr[data-run]": (row) => open(row),
  "[data-sort]": ({ dataset, parentElement }) => go({ sort: (parentElement.ariaSort === "ascending" ? "-" : "") + dataset.sort }),
  "[data-only]": ({ dataset }) => {
    const only = new Set(state().get("only")?.split(","));
    only.delete(dataset.only) || only.add(dataset.only);
    filter({ only: [...only].join() });
  },
  "[data-cause]": ({ dataset, value }) => {
    go({ ...Object.fromEntries(["only", "q", ...CAUSES].map((name) => [name, ""])), [dataset.cause]: value, view: "list" });
    if (!phone.matches) open(listed[0], true);
  },
  "[data-to]": ({ dataset }) => {
    const span = all("details.span", pane).find((span) => span.dataset.span === dataset.to);
    if (span) span.open = true;
    span?.firstElementChild.focus();
    span?.scrollIntoView();
  },
  "[data-expand]": (button) => {
    const text = record(current).steps.find((step) => step.id === button.dataset.expand).output;
    button.previousElementSibling.textContent = text;
    button.remove();
  },
};
document.onclick = (event) => {
  const selector = Object.keys(CLICKS).find((selector) => event.target.closest(selector));
  if (!selector || event.target.closest("a[target]") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  CLICKS[selector](event.target.closest(selector));
};

const KEYS = {
  j: () => moveRun(1), k: () => moveRun(-1), n: () => moveSentence(1), p: () => moveSentence(-1),
  r: () => mark("run", false), w: () => mark("run", true), R: () => mark("sentence", false), W: () => mark("sentence", true),
  "/": () => search.focus(),
};
document.onkeydown = (event) => {
  let action = KEYS[event.key];
  if (event.target === search) action = event.key === "Enter" && listed[0] && (() => (open(listed[0]), one("main").focus()));
  else if (event.target.matches("[data-claims]") && ["Enter", " "].includes(event.key)) action = () => event.target.click();
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  event.preventDefault();
  action();
};
pane.addEventListener("toggle", ({ target }) => target.matches(".claim[open]") && all("figure", target).forEach(openAtQuote), true);
search.oninput = () => filter({ q: search.value }, true);
onhashchange = show;
onstorage = () => showMarks(true);

show();
showMarks(true);
