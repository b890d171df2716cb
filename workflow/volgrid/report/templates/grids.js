// Draws the report page's two grids, which have a row for each model: one against the other models, with their
// Diebold-Mariano tests, and one against the regimes, with the loss ratios.

import { unique } from "./arrays.js";
import { addTableDownload } from "./downloads.js";
import { addElement, addNote, addToolbar } from "./elements.js";
import { SIGNIFICANCE_LEVEL, formatInteger, formatPValue } from "./formats.js";
import { labelOf, study } from "./study.js";
import { addHeader, addRowNotes, addTableFrame } from "./table_parts.js";
import { addModelLabel } from "./theme.js";

/** @import { PageSelection, Panel, Row } from "./types.js" */

/**
 * @param {Row[]} rows
 * @param {string} column
 */
function uniqueValues(rows, column) {
  return unique(rows.map((row) => row[column]));
}

/**
 * Appends a row that is headed by a model, and returns it.
 * @param {Element} body
 * @param {string} model
 */
function addModelRow(body, model) {
  const tableRow = addElement(body, "tr");
  addModelLabel(addHeader(tableRow, "row"), model);
  return tableRow;
}

/**
 * Shows a test from the side of `model`: the statistic is negative if that model has the lower loss.
 * @param {Element} cell
 * @param {Row} test
 * @param {string} model
 */
function fillTestCell(cell, test, model) {
  const statistic = test.model_a === model ? test.statistic : -test.statistic;
  cell.append(statistic.toFixed(2));
  addElement(cell, "small", `p ${formatPValue(test.p_value)}`);
  addElement(cell, "small", `Holm ${formatPValue(test.p_holm)}`);
  if (test.p_value < SIGNIFICANCE_LEVEL) cell.classList.add(statistic < 0 ? "good" : "bad");
}

/**
 * Draws a grid of models against models for each loss.
 * @param {HTMLElement} box
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {Row[]} rows Rows of the table `dm`, which has each pair of models in one order only.
 */
export function drawPairGrid(box, panel, selection, rows) {
  for (const loss of uniqueValues(rows, "loss")) {
    const tests = rows.filter((row) => row.loss === loss);
    const models = unique([...uniqueValues(tests, "model_a"), ...uniqueValues(tests, "model_b")]);
    const testByPair = new Map(tests.map((test) => [`${test.model_a}|${test.model_b}`, test]));
    const { headerRow, body } = addTableFrame(box, panel);
    addHeader(headerRow, "col", loss.toUpperCase());
    for (const model of models) addHeader(headerRow, "col", labelOf("model", model), "number");
    for (const model of models) {
      const tableRow = addModelRow(body, model);
      for (const rival of models) {
        const cell = addElement(tableRow, "td", "", "number");
        const test = testByPair.get(`${model}|${rival}`) ?? testByPair.get(`${rival}|${model}`);
        if (test && test.statistic !== null) fillTestCell(cell, test, model);
      }
    }
  }
  for (const note of uniqueValues(rows, "note").filter(Boolean)) addNote(box, `Blank: ${note}.`);
  addTableDownload(addToolbar(box), panel, selection, () => rows);
}

/**
 * Draws a grid of models against regimes, in which a star marks each regime's lowest loss ratio.
 * @param {HTMLElement} box
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {Row[]} rows A row for each model and regime. Those of a single asset also have `n` and `p_value`.
 */
export function drawRegimeGrid(box, panel, selection, rows) {
  const regimes = uniqueValues(rows, "regime").map((name) => {
    const results = rows.filter((row) => row.regime === name);
    return { name, results, lowestRatio: Math.min(...results.map((row) => row.loss_ratio ?? Infinity)) };
  });

  const { headerRow, body } = addTableFrame(box, panel);
  addHeader(headerRow, "col", "Model");
  for (const { name, results } of regimes) {
    const header = addHeader(headerRow, "col", name, "number");
    addElement(header, "small", study.regimes[name]);
    if ("n" in results[0]) {
      addElement(header, "small", `${formatInteger(Math.max(...results.map((row) => row.n)))} forecasts`);
    }
  }

  for (const model of uniqueValues(rows, "model")) {
    const tableRow = addModelRow(body, model);
    for (const { results, lowestRatio } of regimes) {
      const result = results.find((row) => row.model === model);
      const ratio = result?.loss_ratio ?? null;
      const pValue = result?.p_value ?? null;
      const isLowest = ratio === lowestRatio;
      const cell = addElement(tableRow, "td", "", isLowest ? "number good" : "number");
      if (ratio !== null) cell.append((isLowest ? "★ " : "") + ratio.toFixed(3));
      if (pValue !== null) addElement(cell, "small", `p ${formatPValue(pValue)}`);
    }
  }
  addRowNotes(box, rows, (row) => row.regime);
  addTableDownload(addToolbar(box), panel, selection, () => rows);
}
