// Builds the parts of a table on the report page: its frame, headings, cells, bars and notes.
// tables.js and grids.js put them together.

import { updateLink } from "./address.js";
import { extent } from "./arrays.js";
import { hasFailed } from "./backtests.js";
import { addElement, addNote } from "./elements.js";
import { SIGNIFICANCE_LEVEL } from "./formats.js";
import { findOption, labelOf } from "./study.js";
import { addModelLabel } from "./theme.js";

/** @import { Column, FormattedColumn, Panel, Row } from "./types.js" */

/** The text of these columns is printed under a table, not in it. */
export const NOTE_COLUMNS = ["note", "test_note", "warnings"];
/** evaluation/pair_tests.py gives the benchmark's own row this note, which a reader does not need. */
const BENCHMARK_NOTE = "this is the benchmark";
/** A cell with more characters than this may wrap. Shorter ones stay on one line. */
const MAX_UNWRAPPED_CHARACTERS = 40;
/** A cell links to this many assets and counts the rest, so that one row cannot fill the screen. */
const MAX_ASSET_LINKS = 40;

/**
 * Appends an empty table, in a frame that the mouse or the keyboard can scroll sideways.
 * @param {Element} box
 * @param {Panel} panel
 */
export function addTableFrame(box, panel) {
  const frame = addElement(box, "div", "", "scroll");
  frame.tabIndex = 0;
  frame.setAttribute("role", "region");
  frame.setAttribute("aria-label", panel.title);
  const table = addElement(frame, "table");
  const headerRow = addElement(addElement(table, "thead"), "tr");
  return { frame, headerRow, body: addElement(table, "tbody") };
}

/**
 * Appends a header cell to a row of a table.
 * @param {Element} tableRow
 * @param {"col" | "row"} scope Whether it heads a column or a row.
 */
export function addHeader(tableRow, scope, text = "", className = "") {
  const header = addElement(tableRow, "th", text, className);
  header.scope = scope;
  return header;
}

/**
 * Writes a value into a cell. A model gets its colour, an asset a link, and a failed backtest a cross.
 * @param {HTMLElement} cell
 * @param {FormattedColumn} column
 * @param {any} value
 */
export function fillCell(cell, column, value) {
  if (value === null) return;
  if (column.format === "model" && findOption("model", value)) {
    addModelLabel(cell, value);
    return;
  }
  const text = column.toText(value);
  if (text.length > MAX_UNWRAPPED_CHARACTERS) cell.classList.add("long");
  const asset = column.format === "asset" ? findOption("asset", value) : undefined;
  const isFailure =
    (column.format === "backtest" && value < SIGNIFICANCE_LEVEL) || (column.format === "result" && hasFailed(value));
  if (column.format === "assets") {
    addAssetLinks(cell, value.split(" "), "data");
  } else if (asset) {
    // The column `about` names an asset that has a problem, and the Data tab lists the problems.
    addAssetLinks(cell, [value], column.name === "about" ? "data" : "summary");
    if (asset.is_portfolio) addElement(cell, "small", "portfolio");
  } else if (isFailure) {
    cell.textContent = `✗ ${text}`;
    cell.classList.add("bad");
  } else {
    cell.textContent = text;
  }
}

/**
 * Lists assets as links, each of which selects its asset and opens `view`.
 * @param {Element} cell
 * @param {string[]} assets
 * @param {string} view
 */
function addAssetLinks(cell, assets, view) {
  for (const [index, asset] of assets.slice(0, MAX_ASSET_LINKS).entries()) {
    if (index > 0) cell.append(", ");
    const link = addElement(cell, "a", labelOf("asset", asset));
    Object.assign(link.dataset, { view, asset });
    updateLink(link);
  }
  if (assets.length > MAX_ASSET_LINKS) cell.append(` and ${assets.length - MAX_ASSET_LINKS} more`);
}

/**
 * Appends a cell with a bar from zero to `value`, on a scale that spans zero and all the `values`.
 * @param {Element} tableRow
 * @param {number} value
 * @param {number[]} values
 */
export function addBarCell(tableRow, value, values) {
  const [lowest, highest] = extent([0, ...values]);
  const scaleLength = highest - lowest || 1;
  const bar = addElement(addElement(tableRow, "td", "", "bars"), "div", "", value < 0 ? "negative" : "");
  bar.style.marginLeft = `${(100 * (Math.min(value, 0) - lowest)) / scaleLength}%`;
  bar.style.width = `${(100 * Math.abs(value)) / scaleLength}%`;
}

/**
 * Prints each of the rows' notes once. A note names its rows, unless it holds for every one of several.
 * @param {Element} box
 * @param {Row[]} rows
 * @param {(row: Row) => string} nameOf
 */
export function addRowNotes(box, rows, nameOf) {
  /** @type {Map<string, Set<string>>} */
  const namesByNote = new Map();
  for (const row of rows) {
    for (const note of NOTE_COLUMNS.map((column) => row[column])) {
      if (!note || note === BENCHMARK_NOTE) continue;
      const names = namesByNote.get(note) ?? new Set();
      namesByNote.set(note, names.add(nameOf(row)));
    }
  }
  const nameCount = new Set(rows.map(nameOf)).size;
  for (const [note, names] of namesByNote) {
    const holdsForAll = names.size > 1 && names.size === nameCount;
    addNote(box, holdsForAll ? note : `${[...names].join(", ")}: ${note}`);
  }
}

/**
 * Appends a folded list that explains the columns, if any of them has an explanation.
 * @param {Element} box
 * @param {Column[]} columns
 */
export function addColumnMeanings(box, columns) {
  const explained = columns.filter((column) => column.meaning);
  if (!explained.length) return;
  const details = addElement(box, "details", "", "meanings");
  addElement(details, "summary", "What the columns mean");
  const list = addElement(details, "dl");
  for (const column of explained) {
    addElement(list, "dt", column.heading);
    addElement(list, "dd", column.meaning);
  }
}
