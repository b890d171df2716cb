// Draws the selected asset's latest forecast in large type, at the top of the report's Summary and Portfolios tabs.
// There is a tile each for the volatility, the VaR, the ES and the recommended model.

import { updateLink } from "./address.js";
import { describeBacktest } from "./backtests.js";
import { addElement, addNote } from "./elements.js";
import { columnFormatter, percentFormat } from "./formats.js";
import { labelOf, study } from "./study.js";

/** @import { PageSelection, Panel, Row } from "./types.js" */

const RISK_MEASURES = { var: "value at risk (VaR)", es: "expected shortfall (ES)" };

/**
 * @param {string} format
 * @param {number | null} value
 */
function formatValue(format, value) {
  return columnFormatter(format, [value])(value);
}

/**
 * @param {Element} tiles
 * @param {{column: string, title: string, value: string, note: string}} tile `column` is where the value comes from.
 */
function addTile(tiles, { column, title, value, note }) {
  const tile = addElement(tiles, "div", "", "card");
  addElement(tile, "h3", title);
  addElement(tile, "p", value, "use").dataset.column = column;
  addNote(tile, note);
}

/**
 * @param {HTMLElement} box
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {Row[]} rows The one row of the table `overview` that matches the selection.
 */
export function drawTiles(box, panel, selection, [row]) {
  /** @param {string} column */
  const hasValue = (column) => (row[column] ?? null) !== null;

  if (hasValue("origin")) {
    const period = study.period.toLowerCase();
    const horizon = selection.horizon === "1" ? `first trading ${period}` : `${selection.horizon} trading ${period}s`;
    addElement(box, "p", `For the ${horizon} after ${row.origin}, when the data end.`, "dates");
  }
  const tiles = addElement(box, "div", "", "tiles");

  if (hasValue("volatility")) {
    addTile(tiles, {
      column: "volatility",
      title: "Volatility (annualised)",
      value: formatValue("percent", row.volatility),
      note: hasValue("percentile") ? `Higher than in ${percentFormat(0)(row.percentile)} of past months.` : "",
    });
  }

  for (const [column, name] of Object.entries(RISK_MEASURES)) {
    const title = `${formatValue("level", row.level)} ${name}`;
    const backtest = describeBacktest(row, column);
    if (hasValue(`${column}_money`)) {
      const value = `${formatValue("money", row[`${column}_money`])} ${row.currency ?? ""}`.trim();
      const note = `On a capital of ${formatValue("money", row.capital)}. ${backtest}`;
      addTile(tiles, { column, title, value, note });
    } else if (hasValue(column)) {
      addTile(tiles, { column, title, value: formatValue("fine_percent", row[column]), note: backtest });
    }
  }

  if (!hasValue("model")) return;
  const value = labelOf("model", row.model);
  addTile(tiles, { column: "model", title: "Recommended model", value, note: row.comparison ?? "" });
  if (row.warnings) {
    const warning = addElement(box, "p", `${row.warnings} `, "warning");
    const link = addElement(warning, "a", "Details");
    link.dataset.view = "data";
    updateLink(link);
  }
}
