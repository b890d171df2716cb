// Draws a ranking on the report page as a chart: a dot for each model's loss ratio, with its 95% interval.
// The best model is at the top, and a dotted line marks the benchmark's ratio of 1.

import { addPictureDownload } from "./downloads.js";
import { addElement, addToolbar } from "./elements.js";
import { COMPACT_HEIGHT_PIXELS, baseLayout, escapeForPlotly, plot } from "./plots.js";
import { labelOf } from "./study.js";
import { modelColour } from "./theme.js";

/** @import { FigureBuilder, PageSelection, Panel, Redraw, Row, Theme } from "./types.js" */

/** A model with a higher ratio is only named at the edge, since it would squeeze all the others into a point. */
const MAX_RATIO_ON_AXIS = 2;
/** The axis reaches this share of its length beyond the outermost intervals. */
const AXIS_PADDING_SHARE = 0.05;
/** A chart's height is that of its axis and margins, and a row for each model. */
const HEIGHT_PIXELS = { base: 80, perModel: 24 };
/** The same for a compact chart, on the Summary tab. */
const COMPACT_PIXELS = { base: 70, perModel: 16 };

/**
 * @param {Row} row A model's row of the table `rankings`. `low` and `high` are null if there was no test.
 * @param {number} rank
 * @param {Theme} theme
 */
function modelTrace(row, rank, theme) {
  const color = modelColour(row.model, theme);
  const hasInterval = row.low !== null;
  const interval = hasInterval ? ` (${row.low.toFixed(3)} to ${row.high.toFixed(3)})` : "";
  return {
    x: [row.loss_ratio],
    y: [rank],
    mode: "markers",
    marker: { color, size: 9 },
    error_x: {
      array: [row.high - row.loss_ratio],
      arrayminus: [row.loss_ratio - row.low],
      visible: hasInterval,
      symmetric: false,
      color,
      width: 0,
    },
    text: [`${escapeForPlotly(labelOf("model", row.model))}: ${row.loss_ratio.toFixed(3)}${interval}`],
    hoverinfo: "text",
    showlegend: false,
  };
}

/**
 * @param {HTMLElement} box
 * @param {Panel} panel
 * @param {Row[]} rows
 * @param {Theme} theme
 */
function intervalLayout(box, panel, rows, theme) {
  const height = panel.compact
    ? Math.max(COMPACT_HEIGHT_PIXELS, COMPACT_PIXELS.base + COMPACT_PIXELS.perModel * rows.length)
    : HEIGHT_PIXELS.base + HEIGHT_PIXELS.perModel * rows.length;
  const layout = baseLayout(box, theme, height);

  const rowsOnAxis = rows.filter((row) => row.loss_ratio <= MAX_RATIO_ON_AXIS);
  const ends = rowsOnAxis.flatMap((row) => [row.low ?? row.loss_ratio, row.high ?? row.loss_ratio]);
  const lowest = Math.min(...ends);
  const highest = Math.max(...ends);
  const padding = AXIS_PADDING_SHARE * (highest - lowest || 1);
  Object.assign(layout.xaxis, {
    title: { text: "Error ratio (lower is better)" },
    range: [lowest - padding, highest + padding],
    fixedrange: true,
  });
  Object.assign(layout.yaxis, {
    tickvals: [...rows.keys()],
    ticktext: rows.map((row) => escapeForPlotly(labelOf("model", row.model))),
    range: [rows.length - 0.5, -0.5],
    zeroline: false,
  });

  const dottedLine = { color: theme.text, width: 1, dash: "dot" };
  layout.shapes = [{ type: "line", x0: 1, x1: 1, yref: "paper", y0: 0, y1: 1, line: dottedLine }];
  const atRightEdge = { xref: "paper", x: 1, xanchor: "right", showarrow: false, bgcolor: theme.background };
  layout.annotations = rows
    .filter((row) => !rowsOnAxis.includes(row))
    .map((row) => ({ ...atRightEdge, y: rows.indexOf(row), text: `${row.loss_ratio.toFixed(3)} →` }));
  return layout;
}

/**
 * @param {HTMLElement} box
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {Row[]} rows One ranking from the table `rankings`, the best model first.
 * @returns {Redraw}
 */
export function drawIntervalChart(box, panel, selection, rows) {
  const area = addElement(box, "div", "", "plot");
  area.setAttribute("role", "img");
  area.setAttribute("aria-label", `${panel.title}. The ranking’s table has the same numbers.`);
  /** @type {FigureBuilder} */
  const buildFigure = (theme) => ({
    data: rows.map((row, rank) => modelTrace(row, rank, theme)),
    layout: intervalLayout(box, panel, rows, theme),
  });
  if (!panel.compact) addPictureDownload(addToolbar(box), panel, selection, buildFigure);
  plot(area, buildFigure);
  return () => plot(area, buildFigure);
}
