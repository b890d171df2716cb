// Builds the plotly figure of a line chart on the report page, for the models and dates that the reader has chosen.
// line_chart.js adds the legend, the buttons and the keyboard controls around it.

import { leadingModels, readDateRange, shownModels } from "./address.js";
import { extent, unique } from "./arrays.js";
import { COMPACT_HEIGHT_PIXELS, baseLayout, escapeForPlotly } from "./plots.js";
import { labelOf, study } from "./study.js";
import { modelColour } from "./theme.js";

/** @import { Chart, Line, Panel, PlotlyObject, Theme } from "./types.js" */

/** @typedef {{first: number, last: number}} IndexRange The indices of a chart's first and last point in sight. */

const HEIGHT_PIXELS = 320;
/** The vertical axis reaches this share of its length beyond the values in sight. */
const AXIS_PADDING_SHARE = 0.04;
/** An axis with fewer steps than this has a tick at each, since plotly would put ticks at fractions of a step. */
const MIN_STEPS_FOR_AUTOMATIC_TICKS = 8;
/** The first model's VaR breaches are dots of this size, and each further model's are rings that grow by a step. */
const BREACH_DOT_PIXELS = 7;
const BREACH_RING_STEP_PIXELS = 5;

/** @param {Line} line */
export function lineLabel(line) {
  return line.is_model ? labelOf("model", line.name) : line.name;
}

/**
 * Says whether a chart's times have hours and minutes.
 * @param {Chart} chart
 */
export function isIntraday(chart) {
  return chart.dated && chart.x[0].length > "YYYY-MM-DD".length;
}

/**
 * Returns the outcomes and the shown models. A compact chart shows only the recommended model.
 * A chart with a band has a single model, which is always shown.
 * @param {Panel} panel
 * @param {Chart} chart
 */
export function visibleLines(panel, chart) {
  if (chart.band.length) return chart.lines;
  const models = panel.compact ? leadingModels().slice(0, 1) : shownModels();
  return chart.lines.filter((line) => !line.is_model || models.includes(line.name));
}

/**
 * Returns the points between the reader's dates, or null if there are fewer than two. A compact chart has all points.
 * @param {Panel} panel
 * @param {Chart} chart
 * @returns {IndexRange | null}
 */
export function chosenRange(panel, chart) {
  if (!chart.dated || panel.compact) return { first: 0, last: chart.x.length - 1 };
  const { lowerBound, upperBound } = readDateRange();
  const first = chart.x.findIndex((time) => time >= lowerBound);
  const last = chart.x.findLastIndex((time) => time <= upperBound);
  return first >= 0 && last > first ? { first, last } : null;
}

/**
 * Returns the points to draw: those between the reader's dates or, if there are too few, all points.
 * @param {Panel} panel
 * @param {Chart} chart
 * @returns {IndexRange}
 */
export function drawnRange(panel, chart) {
  return chosenRange(panel, chart) ?? { first: 0, last: chart.x.length - 1 };
}

/**
 * Outcomes and the benchmark are thinner than the other models, and a forecast with a band is the thickest.
 * @param {Chart} chart
 * @param {Line} line
 */
function lineWidthPixels(chart, line) {
  if (chart.band.length) return 2;
  return line.is_model && line.name !== study.benchmark ? 1.5 : 1;
}

/**
 * Returns the trace of a line, and for a VaR a second trace that marks the returns which breached it, if any did.
 * @param {Chart} chart
 * @param {Line} line
 * @param {Theme} theme
 * @returns {PlotlyObject[]}
 */
function lineTraces(chart, line, theme) {
  const color = line.is_model ? modelColour(line.name, theme) : theme.outcome;
  const name = escapeForPlotly(lineLabel(line));
  const trace = {
    x: chart.x,
    y: line.y,
    name,
    mode: line.is_model && !chart.dated ? "lines+markers" : "lines",
    line: { color, width: lineWidthPixels(chart, line) },
    yhoverformat: `.${chart.decimals}f`,
  };
  if (!line.breaches.length) return [trace];

  // The recommended model has dots and each other model a wider ring, so that none hides another.
  const ring = Math.max(0, unique([leadingModels()[0], ...shownModels()]).indexOf(line.name));
  // The first line of a VaR chart has the returns.
  const returns = chart.lines[0].y;
  const breaches = {
    x: line.breaches.map((index) => chart.x[index]),
    y: line.breaches.map((index) => returns[index]),
    mode: "markers",
    marker: {
      color,
      symbol: ring === 0 ? "circle" : "circle-open",
      size: BREACH_DOT_PIXELS + BREACH_RING_STEP_PIXELS * ring,
      line: { color: theme.text, width: 1 },
    },
    hoverinfo: "skip",
    name: `${name}: exceeded`,
  };
  return [trace, breaches];
}

/**
 * Returns the band as a filled shape in its model's colour: along the lower edge, and back along the upper one.
 * @param {Chart} chart
 * @param {Theme} theme
 */
function bandTrace(chart, theme) {
  const [low, high] = chart.band;
  const color = modelColour(chart.lines[chart.lines.length - 1].name, theme);
  const forwards = [...chart.x.keys()].filter((index) => low[index] !== null && high[index] !== null);
  const backwards = forwards.toReversed();
  return {
    x: [...forwards, ...backwards].map((index) => chart.x[index]),
    y: [...forwards.map((index) => low[index]), ...backwards.map((index) => high[index])],
    mode: "lines",
    // With a single horizon the band has no area, and only this outline shows it.
    line: { color, width: 3 },
    fill: "toself",
    fillcolor: color,
    opacity: 0.18,
    hoverinfo: "skip",
  };
}

/**
 * Returns the figure, with a vertical axis that fits the points in sight and with the test period shaded.
 * @param {HTMLElement} box
 * @param {Panel} panel
 * @param {Chart} chart
 * @param {Theme} theme
 */
export function lineFigure(box, panel, chart, theme) {
  const lines = visibleLines(panel, chart);
  const { first, last } = drawnRange(panel, chart);
  const layout = baseLayout(box, theme, panel.compact ? COMPACT_HEIGHT_PIXELS : HEIGHT_PIXELS);

  const valuesInSight = [...lines.map((line) => line.y), ...chart.band].flatMap((y) => y.slice(first, last + 1));
  const [lowest, highest] = extent(valuesInSight.filter((value) => value !== null));
  const padding = AXIS_PADDING_SHARE * (highest - lowest) || 1;
  Object.assign(layout.yaxis, { title: { text: panel.axis_title }, range: [lowest - padding, highest + padding] });

  if (chart.dated) {
    Object.assign(layout.xaxis, {
      type: "date",
      range: [chart.x[first], chart.x[last]],
      hoverformat: isIntraday(chart) ? "%Y-%m-%d %H:%M" : "%Y-%m-%d",
      fixedrange: panel.compact,
    });
  } else {
    const text = `${study.period}s ${chart.band.length ? "from now" : "ahead"}`;
    Object.assign(layout.xaxis, { title: { text }, fixedrange: true });
    if (chart.x.length < MIN_STEPS_FOR_AUTOMATIC_TICKS) layout.xaxis.dtick = 1;
  }

  if (chart.test_start_index > 0) {
    const corners = { x0: chart.x[chart.test_start_index], x1: chart.x.at(-1), yref: "paper", y0: 0, y1: 1 };
    layout.shapes = [{ type: "rect", ...corners, fillcolor: theme.shading, line: { width: 0 }, layer: "below" }];
  }
  layout.hovermode = "x unified";
  // On a touch screen a drag must scroll the page, so only the buttons zoom.
  layout.dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";

  const traces = lines.flatMap((line) => lineTraces(chart, line, theme));
  return { data: chart.band.length ? [bandTrace(chart, theme), ...traces] : traces, layout };
}
