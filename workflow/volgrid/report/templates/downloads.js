// Saves the report page's tables as CSV and its charts as PNG. The files are made in the browser.

import { readDateRange } from "./address.js";
import { addButton } from "./elements.js";
import { escapeForPlotly } from "./plots.js";
import { scopeLabel, study } from "./study.js";
import { LIGHT_THEME } from "./theme.js";

/** @import { FigureBuilder, PageSelection, Panel, Row } from "./types.js" */

/** A file's temporary address is released after this long, when the browser has surely begun to save it. */
const RELEASE_AFTER_MS = 60000;
/** A saved chart has this width on any screen. It is drawn at twice this resolution. */
const PICTURE_WIDTH_PIXELS = 1100;
/** A saved chart is this much taller than on the page, which makes room for its title and legend. */
const PICTURE_EXTRA_HEIGHT_PIXELS = 120;

/** @param {unknown} value */
function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  // A spreadsheet would run a text that starts like a formula, so such a text gets an apostrophe in front.
  const text = value.replace(/^[-=+@\t\r]/, "'$&");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/**
 * Returns the chosen dates as words for a title or a file's name, or no words if the panel ignores the dates.
 * @param {Panel} panel
 */
function dateRangeWords(panel) {
  const { first, last, isChosen } = readDateRange();
  const usesDates = panel.kind === "span" || (panel.kind === "lines" && panel.source !== "paths");
  return isChosen && usesDates ? [first ?? "start", "to", last ?? "end"] : [];
}

/**
 * Names a download after the study, the panel and the selection, as in "demo_losses_SPY_close_h5.csv".
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {string} ending
 */
export function fileName(panel, selection, ending) {
  const selected = panel.filtered_by.map((key) => (key === "horizon" ? `h${selection.horizon}` : selection[key]));
  const stem = [study.name, panel.source, ...selected, ...dateRangeWords(panel)].join("_");
  return stem.replace(/[^\p{L}\p{N}_-]+/gu, "_") + ending;
}

/**
 * @param {string} name
 * @param {string} url A "data:" or "blob:" address of the file's content.
 */
export function saveUrl(name, url) {
  const link = document.createElement("a");
  link.href = url;
  link.download = name;
  link.click();
}

/**
 * @param {string} name
 * @param {string} text
 */
export function saveText(name, text) {
  const url = URL.createObjectURL(new Blob([text], { type: "text/plain;charset=utf-8" }));
  saveUrl(name, url);
  setTimeout(() => URL.revokeObjectURL(url), RELEASE_AFTER_MS);
}

/**
 * @param {string} name
 * @param {unknown[][]} lines The header, and then each row's cells.
 */
export function saveCsv(name, lines) {
  saveText(name, lines.map((cells) => `${cells.map(csvCell).join(",")}\n`).join(""));
}

/**
 * Adds a button that saves a table with all of its columns, including those that the panel hides.
 * @param {Element} toolbar
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {() => Row[]} currentRows Gives the rows as they are searched and sorted when the button is pressed.
 */
export function addTableDownload(toolbar, panel, selection, currentRows) {
  const names = study.tables[panel.source].columns.map((column) => column.name);
  addButton(toolbar, "Download CSV", () => {
    const lines = currentRows().map((row) => names.map((name) => row[name]));
    saveCsv(fileName(panel, selection, ".csv"), [names, ...lines]);
  });
}

/**
 * Adds a button that saves a chart in the light theme, with a title and a legend, since it will be seen alone.
 * @param {Element} toolbar
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {FigureBuilder} buildFigure
 */
export function addPictureDownload(toolbar, panel, selection, buildFigure) {
  addButton(toolbar, "Download PNG", async () => {
    const { data, layout } = buildFigure(LIGHT_THEME);
    const title = [`${panel.title}: ${scopeLabel(panel, selection)}`, ...dateRangeWords(panel)].join(" ");
    Object.assign(layout, {
      title: { text: escapeForPlotly(title), x: 0.02 },
      showlegend: true,
      width: PICTURE_WIDTH_PIXELS,
      height: layout.height + PICTURE_EXTRA_HEIGHT_PIXELS,
      margin: { t: 60 },
    });
    const url = await Plotly.toImage({ data, layout }, { format: "png", width: null, height: null, scale: 2 });
    saveUrl(fileName(panel, selection, ".png"), url);
  });
}
