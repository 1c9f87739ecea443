// Makes the permission editor instant. The server decides what each preset means, and checks the result.

const all = (root, selector) => [...root.querySelectorAll(selector)];
const words = (text) => text?.split(" ").filter(Boolean) ?? [];

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function readRows(editor) {
  const rows = new Map();
  for (const element of all(editor, "[data-row]")) {
    const box = element.querySelector("[name=permission]");
    rows.set(box.value, {
      element,
      box,
      ask: element.querySelector("[name=ask]"),
      writes: "writes" in element.dataset,
      alwaysAsks: "alwaysAsks" in element.dataset,
      presets: words(element.dataset.presets),
      text: element.querySelector("label").textContent.toLowerCase(),
      impliedBy: [],
    });
  }
  for (const row of rows.values()) {
    row.implies = words(row.element.dataset.implies).map((name) => rows.get(name));
    for (const implied of row.implies) implied.impliedBy.push(row);
  }
  return rows;
}

function tick(row, on) {
  for (const it of [row, ...(on ? row.implies : row.impliedBy)]) it.box.checked = on;
}

// A scope cannot run unasked while one that it implies must ask.
function setAsk(row, on) {
  for (const it of [row, ...(on ? row.impliedBy : row.implies)]) if (it.ask) it.ask.checked = on;
}

const asks = (row) => row.box.checked && Boolean(row.ask?.checked);
const isPreset = (row, name) =>
  row.box.checked === row.presets.includes(name) && (!row.ask || asks(row) === row.presets.includes(`${name}:ask`));

function tally(rows) {
  const ticked = rows.filter((row) => row.box.checked);
  const asking = ticked.filter((row) => row.alwaysAsks || asks(row)).length;
  const writing = ticked.filter((row) => row.writes && !row.alwaysAsks && !asks(row)).length;
  const parts = [`${ticked.length} of ${rows.length}`];
  if (writing) parts.push(`${writing} can make changes`);
  if (asking) parts.push(`${asking} must ask first`);
  if (ticked.length && !ticked.some((row) => row.writes)) parts.push("read only");
  return parts.join(" · ");
}

function enhance(editor) {
  const byName = readRows(editor);
  const rows = [...byName.values()];
  if (!rows.length) return;
  const presets = all(editor, "[name=preset]");
  const search = editor.querySelector("[type=search]");
  const chips = all(editor, "[data-scopes]").map((element) => ({
    element,
    rows: words(element.dataset.scopes).map((name) => byName.get(name)),
  }));
  const categories = all(editor, ".category").map((element) => ({
    element,
    box: element.querySelector(".category-head input"),
    count: element.querySelector(".tally"),
    title: element.querySelector(".category-head label").textContent.toLowerCase(),
    rows: all(element, "[name=permission]").map((box) => byName.get(box.value)),
  }));

  function refresh() {
    for (const { box, count, rows } of categories) {
      const ticked = rows.filter((row) => row.box.checked).length;
      box.checked = ticked === rows.length;
      box.indeterminate = ticked > 0 && ticked < rows.length;
      setText(count, `${ticked} of ${rows.length}`);
    }
    for (const chip of chips) chip.element.classList.toggle("off", !chip.rows.some((row) => row.box.checked));
    for (const button of presets) button.ariaPressed = rows.every((row) => isPreset(row, button.value));
    setText(editor.querySelector("[data-tally]"), tally(rows));
  }

  function filter() {
    const terms = words(search.value.toLowerCase().replace(/\s/g, " "));
    for (const { element, title, rows } of categories) {
      for (const row of rows) {
        row.element.hidden = !terms.every((term) => row.text.includes(term) || title.includes(term));
      }
      element.hidden = rows.every((row) => row.element.hidden);
    }
    for (const group of all(editor, "[data-group]")) {
      group.hidden = !group.querySelector(".category:not([hidden])");
    }
    const found = rows.filter((row) => !row.element.hidden).length;
    const message = found ? `${found} of ${rows.length} shown` : "No permission matches your search.";
    setText(editor.querySelector("[data-found]"), terms.length ? message : "");
  }

  editor.addEventListener("change", ({ target }) => {
    const category = categories.find(({ box }) => box === target);
    if (target.name === "permission") tick(byName.get(target.value), target.checked);
    if (target.name === "ask") setAsk(byName.get(target.value), target.checked);
    // A category's box never ticks a row that the search hides.
    for (const row of category?.rows ?? []) if (!row.element.hidden) tick(row, category.next);
    refresh();
  });

  for (const category of categories) {
    category.box.addEventListener("click", () => {
      category.next = !category.rows.every((row) => row.element.hidden || row.box.checked);
    });
  }

  for (const button of presets) {
    button.addEventListener("click", (event) => {
      event.preventDefault();
      for (const row of rows) {
        row.box.checked = row.presets.includes(button.value);
        if (row.ask) row.ask.checked = row.presets.includes(`${button.value}:ask`);
      }
      refresh();
    });
  }

  editor.querySelector("[name=edit]")?.addEventListener("click", (event) => {
    event.preventDefault();
    const open = event.currentTarget.ariaExpanded !== "true";
    event.currentTarget.ariaExpanded = open;
    search.value = "";
    filter();
    editor.classList.toggle("closed", !open);
  });

  search.addEventListener("input", filter);
  // Back and reload restore the ticks after this script has run.
  addEventListener("pageshow", refresh);
  refresh();
}

all(document, ".editor").forEach(enhance);
