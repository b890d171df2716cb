// Draws the report page's ordinary tables, which a reader can sort, search, lengthen and download.
// A table's search, order and length are kept in the page's address, under its panel's key.

import { addressParameters, saveInAddress } from "./address.js";
import { addTableDownload } from "./downloads.js";
import { addButton, addElement, addToolbar } from "./elements.js";
import { columnFormatter, isNumeric } from "./formats.js";
import { study } from "./study.js";
import {
  NOTE_COLUMNS,
  addBarCell,
  addColumnMeanings,
  addHeader,
  addRowNotes,
  addTableFrame,
  fillCell,
} from "./table_parts.js";
import { medium } from "./theme.js";

/** @import { FormattedColumn, PageSelection, Panel, Redraw, Row } from "./types.js" */

/** These columns count faults, so they are hidden if every row has a zero. */
const FAULT_COUNT_COLUMNS = ["floored", "extreme", "left_out"];
/** A table with this many rows is too long to scan by eye, and gets a search field. */
const MIN_ROWS_FOR_SEARCH = 30;
/** "Show more" adds this many rows, and print shows at least this many. More would be slow to draw. */
const ROWS_PER_BATCH = 500;

/**
 * Returns the columns to show. Blank columns are dropped, and so are the keys that the selection fixes.
 * @param {Panel} panel
 * @param {Row[]} rows
 * @returns {FormattedColumn[]}
 */
function visibleColumns(panel, rows) {
  const allColumns = study.tables[panel.source].columns;
  const candidates = panel.columns.length
    ? panel.columns.flatMap((name) => allColumns.filter((column) => column.name === name))
    : allColumns.filter((column) => !NOTE_COLUMNS.includes(column.name));
  return candidates.flatMap((column) => {
    const values = rows.map((row) => row[column.name]);
    const countsFaults = FAULT_COUNT_COLUMNS.includes(column.name);
    const isBlank = values.every((value) => value === null || (countsFaults && value === 0));
    const isFixedBySelection = panel.filtered_by.some((key) => key === column.name);
    return isBlank || isFixedBySelection ? [] : [{ ...column, toText: columnFormatter(column.format, values) }];
  });
}

/**
 * Returns the rows with a cell that is exactly this text or, if there are none, those with a cell that contains it.
 * Case is ignored, and a name is found both by its label and by itself.
 * @param {Row[]} rows
 * @param {FormattedColumn[]} columns
 * @param {string} text
 */
function searchRows(rows, columns, text) {
  const query = text.trim().toLowerCase();
  if (!query) return rows;
  const textsByRow = rows.map((row) => {
    const shownTexts = columns.map((column) => column.toText(row[column.name]));
    const rawTexts = columns.filter((column) => !isNumeric(column)).map((column) => String(row[column.name] ?? ""));
    return [...shownTexts, ...rawTexts].map((cellText) => cellText.toLowerCase());
  });
  const exactMatches = rows.filter((_, index) => textsByRow[index].includes(query));
  if (exactMatches.length) return exactMatches;
  return rows.filter((_, index) => textsByRow[index].some((cellText) => cellText.includes(query)));
}

/**
 * Returns the rows sorted by a column: numbers by their value, and the rest by their text. Blanks always come last.
 * @param {Row[]} rows
 * @param {FormattedColumn} column
 * @param {boolean} isDescending
 */
function sortRows(rows, column, isDescending) {
  const sortsByValue = isNumeric(column) || column.format === "horizon";
  return rows.toSorted((rowA, rowB) => {
    const a = rowA[column.name];
    const b = rowB[column.name];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const order = sortsByValue ? a - b : column.toText(a).localeCompare(column.toText(b), "en", { numeric: true });
    return isDescending ? -order : order;
  });
}

/**
 * Replaces the rows in a table's body. The first column heads each row.
 * @param {Element} body
 * @param {Panel} panel
 * @param {FormattedColumn[]} columns
 * @param {Row[]} rows
 */
function fillBody(body, panel, columns, rows) {
  const barValues = panel.bar_column ? rows.map((row) => row[panel.bar_column]) : [];
  body.replaceChildren();
  for (const row of rows) {
    const tableRow = addElement(body, "tr");
    for (const [index, column] of columns.entries()) {
      const className = isNumeric(column) ? "number" : "";
      const cell = index === 0 ? addHeader(tableRow, "row") : addElement(tableRow, "td", "", className);
      Object.assign(cell.dataset, { column: column.name, heading: column.heading });
      fillCell(cell, column, row[column.name]);
      // The overview has a row for every asset, so its warnings are tooltips, not notes under the table.
      if (index === 0 && panel.source === "overview" && row.warnings) {
        addElement(cell, "span", " ⚠", "flag").title = row.warnings;
      }
    }
    if (panel.bar_column) addBarCell(tableRow, row[panel.bar_column], barValues);
  }
}

/**
 * @param {HTMLElement} box
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {Row[]} rows
 * @returns {Redraw}
 */
export function drawTable(box, panel, selection, rows) {
  const columns = visibleColumns(panel, rows);
  const isSearchable = !panel.compact && (panel.searchable || rows.length >= MIN_ROWS_FOR_SEARCH);
  // `sort` names a column, after a minus sign for a descending order. `rows` is the number of rows to show.
  const defaults = { search: "", sort: panel.sort, rows: String(panel.initial_rows) };
  let matchingRows = rows;

  /** @param {keyof typeof defaults} name */
  function setting(name) {
    return addressParameters().get(`${panel.key}.${name}`) ?? defaults[name];
  }

  /**
   * @param {keyof typeof defaults} name
   * @param {string} value
   */
  function changeSetting(name, value) {
    saveInAddress({ [`${panel.key}.${name}`]: value === defaults[name] ? null : value });
    redraw();
  }

  if (isSearchable) {
    const field = addElement(addElement(box, "label", "Search ", "search"), "input");
    Object.assign(field, { type: "search", placeholder: "a name or number", value: setting("search") });
    field.oninput = () => changeSetting("search", field.value);
  }

  const { frame, headerRow, body } = addTableFrame(box, panel);
  const headers = columns.map((column) => {
    const header = addHeader(headerRow, "col", "", isNumeric(column) ? "number" : "");
    addButton(header, column.heading, () => {
      changeSetting("sort", setting("sort") === column.name ? `-${column.name}` : column.name);
    });
    return header;
  });
  if (panel.bar_column) addElement(headerRow, "td");

  const notes = addElement(box, "div");
  const toolbar = addToolbar(box);
  const rowCount = addElement(toolbar, "span", "", "count");
  rowCount.setAttribute("role", "status");
  const moreButton = addButton(toolbar, "Show more", () => {
    changeSetting("rows", String(Number(setting("rows")) + ROWS_PER_BATCH));
    // The keyboard's focus would be lost with the button.
    if (moreButton.hidden) frame.focus({ preventScroll: true });
  });
  if (!panel.compact) {
    addTableDownload(toolbar, panel, selection, () => matchingRows);
    addColumnMeanings(box, columns);
  }

  function redraw() {
    const isDescending = setting("sort").startsWith("-");
    const sortColumn = columns.find((column) => column.name === setting("sort").replace(/^-/, ""));
    matchingRows = isSearchable ? searchRows(rows, columns, setting("search")) : rows;
    if (sortColumn) matchingRows = sortRows(matchingRows, sortColumn, isDescending);
    const direction = isDescending ? "descending" : "ascending";
    for (const [index, header] of headers.entries()) header.ariaSort = columns[index] === sortColumn ? direction : null;

    let rowLimit = Number(setting("rows")) || panel.initial_rows;
    if (medium.isPaper && !panel.compact) rowLimit = Math.max(rowLimit, ROWS_PER_BATCH);
    const shownRows = matchingRows.slice(0, rowLimit);
    fillBody(body, panel, columns, shownRows);

    notes.replaceChildren();
    if (!panel.compact && panel.source !== "overview") {
      addRowNotes(notes, shownRows, (row) => columns[0]?.toText(row[columns[0].name]));
    }
    rowCount.textContent = shownRows.length < rows.length ? `${shownRows.length} of ${rows.length} rows` : "";
    moreButton.hidden = shownRows.length === matchingRows.length;
  }

  redraw();
  return redraw;
}
