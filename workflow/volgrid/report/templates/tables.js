// Tables that can be sorted, searched and downloaded.

const NOTES = ["note", "test_note", "warnings"];
const SEARCH_FROM = 30;
const MORE_ROWS = 500;
const SIZE = 0.05;
// A reader's sorting and search outlast a change of view.
const tableStates = new WeakMap();

function addFrame(box, panel) {
  const frame = Object.assign(add(box, "div", "", "scroll"), { tabIndex: 0 });
  frame.setAttribute("role", "region");
  frame.setAttribute("aria-label", panel.title);
  const table = add(frame, "table");
  return { head: add(add(table, "thead"), "tr"), body: add(table, "tbody") };
}

function addHeader(row, scope, text = "", className = "") {
  return Object.assign(add(row, "th", text, className), { scope });
}

function addNotes(box, rows, subjectOf) {
  const subjects = new Map();
  for (const row of rows) {
    for (const note of NOTES.map((name) => row[name]).filter((text) => text && text !== "this is the benchmark")) {
      subjects.set(note, (subjects.get(note) ?? new Set()).add(subjectOf(row)));
    }
  }
  for (const [note, names] of subjects) add(box, "p", `${[...names].join(", ")}: ${note}`, "note");
}

function addMeanings(box, columns) {
  const explained = columns.filter((column) => column.meaning);
  if (!explained.length) return;
  const details = add(box, "details", "", "meanings");
  add(details, "summary", "What the columns mean");
  const list = add(details, "dl");
  for (const column of explained) {
    add(list, "dt", column.heading);
    add(list, "dd", column.meaning);
  }
}

function fillCell(cell, column, value) {
  const text = column.spell(value);
  if (value === null) return;
  if (column.format === "model" && entry("model", value)) return addModel(cell, value);
  if (column.format === "asset" && entry("asset", value)) {
    add(cell, "a", text).href = addressOf({ view: "forecasts", asset: value });
    return entry("asset", value).is_portfolio && add(cell, "small", "portfolio");
  }
  const fails = column.format === "backtest" && value < SIZE;
  cell.textContent = fails ? `✗ ${text}` : text;
  if (fails || (column.name === "backtest" && value.startsWith("fails"))) cell.classList.add("bad");
  if (text.length > 40) cell.classList.add("long");
}

/** Blanks come last in either direction. */
function ordered(rows, column, descending) {
  if (!column) return rows;
  const byValue = isNumeric(column) || column.format === "horizon";
  const compare = (a, b) => (byValue ? a - b : column.spell(a).localeCompare(column.spell(b), "en", { numeric: true }));
  return [...rows].sort(({ [column.name]: a }, { [column.name]: b }) =>
    a === null || b === null ? (a === null) - (b === null) : compare(a, b) * (descending ? -1 : 1),
  );
}

function visibleColumns(panel, rows) {
  const known = study.tables[panel.source].columns;
  const listed = panel.columns.length ? panel.columns.flatMap((name) => known.filter((c) => c.name === name)) : known;
  const isApart = (name) => panel.follows.includes(name) || (NOTES.includes(name) && !panel.columns.includes(name));
  const isFilled = (name) => rows.some((row) => row[name] !== null);
  return listed
    .filter(({ name }) => !isApart(name) && isFilled(name))
    .map((column) => ({ ...column, spell: formatter(column, rows.map((row) => row[column.name])) }));
}

function drawTable(box, panel, selection, rows) {
  const columns = visibleColumns(panel, rows);
  if (!tableStates.has(box)) tableStates.set(box, { search: "", sort: panel.sort, descending: false });
  const state = tableStates.get(box);
  const searchable = rows.length >= SEARCH_FROM || panel.searchable;
  let limit = panel.rows;
  let found = rows;

  if (searchable) {
    const field = add(add(box, "label", "Search ", "search"), "input");
    Object.assign(field, { type: "search", placeholder: "any name or word", value: state.search });
    field.oninput = () => update({ search: field.value });
  }
  const { head, body } = addFrame(box, panel);
  const headers = columns.map((column) => {
    const header = addHeader(head, "col", "", isNumeric(column) ? "number" : "");
    const sort = () => update({ sort: column.name, descending: state.sort === column.name && !state.descending });
    addButton(header, column.heading, sort);
    return header;
  });
  const notes = add(box, "div");
  const tools = add(box, "div", "", "tools");
  const count = add(tools, "span", "", "count");
  count.setAttribute("role", "status");
  const more = addButton(tools, "Show more", () => {
    limit += MORE_ROWS;
    update({});
    if (more.hidden) body.closest(".scroll").focus({ preventScroll: true });
  });
  addRowsDownload(tools, panel, selection, () => found);
  addMeanings(box, columns);

  function update(changes) {
    Object.assign(state, changes);
    const wanted = searchable ? state.search.trim().toLowerCase() : "";
    const words = (row) => columns.map((c) => (isNumeric(c) ? "" : `${c.spell(row[c.name])} ${row[c.name] ?? ""}`));
    found = wanted ? rows.filter((row) => words(row).join("\n").toLowerCase().includes(wanted)) : rows;
    found = ordered(found, columns.find((column) => column.name === state.sort), state.descending);
    const shown = found.slice(0, printing ? Math.max(limit, MORE_ROWS) : limit);
    columns.forEach((column, i) => {
      headers[i].ariaSort = column.name !== state.sort ? null : state.descending ? "descending" : "ascending";
    });
    body.replaceChildren();
    for (const row of shown) {
      const line = add(body, "tr");
      columns.forEach((column, i) => {
        const cell = i ? add(line, "td", "", isNumeric(column) ? "number" : "") : addHeader(line, "row");
        cell.dataset.column = column.name;
        fillCell(cell, column, row[column.name]);
      });
    }
    notes.replaceChildren();
    const apart = shown.map((row) => (panel.columns.includes("warnings") ? { ...row, warnings: null } : row));
    addNotes(notes, apart, (row) => columns[0]?.spell(row[columns[0].name]));
    count.textContent = shown.length < rows.length ? `${shown.length} of ${rows.length} rows` : "";
    more.hidden = shown.length === found.length;
  }
  update({});
  return () => update({});
}
