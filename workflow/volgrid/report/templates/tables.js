// Tables that can be sorted, searched and downloaded.

const NOTES = ["note", "test_note", "warnings"];
// These columns are shown only if some row has a count.
const COUNTED_FAULTS = ["floored", "extreme", "left_out"];
const SEARCH_FROM = 30;
const MORE_ROWS = 500;
const MOST_LINKS = 40;
const SIZE = 0.05;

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
  const everyone = new Set(rows.map(subjectOf));
  for (const [note, names] of subjects) {
    const isForAll = names.size > 1 && names.size === everyone.size;
    add(box, "p", isForAll ? note : `${[...names].join(", ")}: ${note}`, "note");
  }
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
  if (text.length > 40) cell.classList.add("long");
  if (column.format === "assets") return addAssetLinks(cell, value.split(" "), "data");
  if (column.format === "asset" && entry("asset", value)) {
    addAssetLinks(cell, [value], column.name === "about" ? "data" : "summary");
    return entry("asset", value).is_portfolio && add(cell, "small", "portfolio");
  }
  const fails = (column.format === "backtest" && value < SIZE) || (column.format === "result" && hasFailed(value));
  cell.textContent = fails ? `✗ ${text}` : text;
  if (fails) cell.classList.add("bad");
}

function addAssetLinks(cell, assets, view) {
  assets.slice(0, MOST_LINKS).forEach((asset, i) => {
    cell.append(i ? ", " : "");
    const link = add(cell, "a", label("asset", asset));
    Object.assign(link.dataset, { view, asset });
    pointLink(link);
  });
  if (assets.length > MOST_LINKS) cell.append(` and ${assets.length - MOST_LINKS} more`);
}

/** Says so above each table that is wider than the screen. */
function markWideTables() {
  for (const frame of all(".view:not([hidden]) .content > .scroll")) {
    frame.classList.toggle("wide", frame.scrollWidth > frame.clientWidth + 1);
  }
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

/** The rows with a cell that is just this text or, if there are none, with one that contains it. */
function matching(rows, columns, text) {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return rows;
  const spellings = (column, value) => [column.spell(value), isNumeric(column) ? "" : String(value ?? "")];
  const texts = (row) => columns.flatMap((column) => spellings(column, row[column.name]));
  const cells = rows.map((row) => texts(row).map((own) => own.toLowerCase()));
  const where = (test) => rows.filter((_, i) => cells[i].some(test));
  const exact = where((cell) => cell === wanted);
  return exact.length ? exact : where((cell) => cell.includes(wanted));
}

/** A bar from zero, on the scale of all the `values`. */
function addBar(line, value, values) {
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), 0));
  const bar = add(add(line, "td", "", "bars"), "div", "", value < 0 ? "negative" : "");
  const share = (length) => `${(100 * length) / (high - low || 1)}%`;
  Object.assign(bar.style, { marginLeft: share(Math.min(value, 0) - low), width: share(Math.abs(value)) });
}

function visibleColumns(panel, rows) {
  const known = study.tables[panel.source].columns;
  const listed = panel.columns.length ? panel.columns.flatMap((name) => known.filter((c) => c.name === name)) : known;
  const isApart = (name) => panel.follows.includes(name) || (NOTES.includes(name) && !panel.columns.includes(name));
  const isBlank = (name, value) => value === null || (value === 0 && COUNTED_FAULTS.includes(name));
  const isFilled = (name) => rows.some((row) => !isBlank(name, row[name]));
  return listed
    .filter(({ name }) => !isApart(name) && isFilled(name))
    .map((column) => ({ ...column, spell: formatter(column, rows.map((row) => row[column.name])) }));
}

function drawTable(box, panel, selection, rows) {
  const columns = visibleColumns(panel, rows);
  const searchable = !panel.glance && (rows.length >= SEARCH_FROM || panel.searchable);
  const defaults = { search: "", sort: panel.sort, rows: panel.rows };
  const state = (name) => inAddress().get(`${panel.key}.${name}`) ?? defaults[name];
  const change = (name, value) => {
    remember({ [`${panel.key}.${name}`]: value === defaults[name] ? null : value });
    update();
  };
  let found = rows;

  if (searchable) {
    const field = add(add(box, "label", "Search ", "search"), "input");
    Object.assign(field, { type: "search", placeholder: "a name or number", value: state("search") });
    field.oninput = () => change("search", field.value);
  }
  const { head, body } = addFrame(box, panel);
  const headers = columns.map((column) => {
    const header = addHeader(head, "col", "", isNumeric(column) ? "number" : "");
    const sort = () => change("sort", state("sort") === column.name ? `-${column.name}` : column.name);
    addButton(header, column.heading, sort);
    return header;
  });
  if (panel.bars) add(head, "td");
  const notes = add(box, "div");
  const tools = add(box, "div", "", "tools");
  const count = add(tools, "span", "", "count");
  count.setAttribute("role", "status");
  const more = addButton(tools, "Show more", () => {
    change("rows", +state("rows") + MORE_ROWS);
    if (more.hidden) body.closest(".scroll").focus({ preventScroll: true });
  });
  if (!panel.glance) {
    addRowsDownload(tools, panel, selection, () => found);
    addMeanings(box, columns);
  }

  function update() {
    const [sort, descending] = [state("sort").replace(/^-/, ""), state("sort").startsWith("-")];
    const limit = +state("rows") || panel.rows;
    found = matching(rows, columns, searchable ? state("search") : "");
    found = ordered(found, columns.find((column) => column.name === sort), descending);
    const shown = found.slice(0, printing && !panel.glance ? Math.max(limit, MORE_ROWS) : limit);
    const barValues = panel.bars && shown.map((row) => row[panel.bars]);
    columns.forEach((column, i) => {
      headers[i].ariaSort = column.name !== sort ? null : descending ? "descending" : "ascending";
    });
    body.replaceChildren();
    for (const row of shown) {
      const line = add(body, "tr");
      columns.forEach((column, i) => {
        const cell = i ? add(line, "td", "", isNumeric(column) ? "number" : "") : addHeader(line, "row");
        Object.assign(cell.dataset, { column: column.name, heading: column.heading });
        fillCell(cell, column, row[column.name]);
        if (!i && panel.source === "overview" && row.warnings) add(cell, "span", " ⚠", "flag").title = row.warnings;
      });
      if (panel.bars) addBar(line, row[panel.bars], barValues);
    }
    notes.replaceChildren();
    const subjectOf = (row) => columns[0]?.spell(row[columns[0].name]);
    if (!panel.glance && panel.source !== "overview") addNotes(notes, shown, subjectOf);
    count.textContent = shown.length < rows.length ? `${shown.length} of ${rows.length} rows` : "";
    more.hidden = shown.length === found.length;
  }
  update();
  return update;
}
