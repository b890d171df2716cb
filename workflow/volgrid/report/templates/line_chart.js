// Draws a line chart on the report page with its controls: a legend that shows and hides models, a readout of the
// values at a cursor, and zooming by mouse, buttons, date fields or keyboard. line_figure.js builds the plot itself.
//
// A control never changes its own chart. It saves the new dates or models in the address, and all charts redraw.

import { emptyRangeMessage, readDateRange, saveAndRedraw, shownModels, toggleModel } from "./address.js";
import { clamp } from "./arrays.js";
import { addPictureDownload, fileName, saveCsv } from "./downloads.js";
import { addButton, addElement, addNote, addToolbar } from "./elements.js";
import { chosenRange, drawnRange, isIntraday, lineFigure, lineLabel, visibleLines } from "./line_figure.js";
import { plot } from "./plots.js";
import { study } from "./study.js";
import { addModelLabel } from "./theme.js";

/** @import { Chart, FigureBuilder, PageSelection, Panel, PlotElement, Redraw, Values } from "./types.js" */

/** Zooming in stops when the chart is this many steps wide, so that it still shows a line. */
const MIN_ZOOM_STEPS = 5;
/** One press of a zoom button or key changes the chart's width by this factor. */
const ZOOM_FACTOR = 2;

/**
 * Appends the legend, in which each model is a button unless the panel is compact.
 * @param {Element} box
 * @param {Panel} panel
 * @param {Chart} chart
 * @returns {() => void} A function that marks the buttons of the models that are shown.
 */
function addLegend(box, panel, chart) {
  const legend = addElement(box, "div", "", "key");
  /** @type {Map<string, HTMLElement>} */
  const buttons = new Map();
  for (const line of panel.compact ? visibleLines(panel, chart) : chart.lines) {
    if (line.is_model && !panel.compact) {
      const button = addButton(legend, "", () => toggleModel(line.name));
      addModelLabel(button, line.name);
      buttons.set(line.name, button);
    } else {
      addModelLabel(addElement(legend, "span"), line.name);
    }
  }
  return () => {
    for (const [model, button] of buttons) button.ariaPressed = String(shownModels().includes(model));
  };
}

/**
 * Lists the visible lines' values at one point, as in "2020-03-16: realized 75.3%, har 61.0%".
 * @param {Panel} panel
 * @param {Chart} chart
 * @param {number} index
 */
function readoutText(panel, chart, index) {
  const unit = panel.axis_title.includes("%") ? "%" : "";
  /** @param {Values} y */
  const formatPoint = (y) => `${y[index]?.toFixed(chart.decimals)}${unit}`;
  const lines = visibleLines(panel, chart).filter((line) => line.y[index] !== null);
  const values = lines.map((line) => `${lineLabel(line)} ${formatPoint(line.y)}`);
  const hasInterval = chart.band.length > 0 && chart.band.every((edge) => edge[index] !== null);
  const interval = hasInterval ? ` (${chart.band.map(formatPoint).join(" to ")})` : "";
  const position = chart.dated ? chart.x[index] : `${study.period} ${chart.x[index]}`;
  return `${position}: ${values.join(", ") || "none"}${interval}`;
}

/**
 * Appends a date field that sets one end of the range of dates.
 * @param {Element} toolbar
 * @param {string} label
 * @param {"from" | "to"} parameter The end's parameter in the address.
 */
function addDateField(toolbar, label, parameter) {
  const field = addElement(addElement(toolbar, "label", label), "input");
  field.type = "date";
  // With a longer year allowed, the field would wait for a fifth digit.
  field.max = "9999-12-31";
  field.onchange = () => {
    // While 2020 is being typed, the year passes through 0002, 0020 and 0202.
    if (!field.value.startsWith("0")) saveAndRedraw({ [parameter]: field.value || null });
  };
  return field;
}

/**
 * Appends the fields for the first and the last date.
 * @param {Element} toolbar
 * @param {Chart} chart
 * @returns {() => void} A function that fills them with the chosen dates, or else with the chart's ends.
 */
function addDateFields(toolbar, chart) {
  const fields = [addDateField(toolbar, "From ", "from"), addDateField(toolbar, "to ", "to")];
  return () => {
    const { first, last } = readDateRange();
    const times = [first ?? chart.x[0], last ?? chart.x.at(-1)];
    for (const [index, field] of fields.entries()) {
      const isBeingTyped = field.matches(":focus-within");
      if (!isBeingTyped) field.value = times[index].slice(0, "YYYY-MM-DD".length);
    }
  };
}

/**
 * Adds a button that saves all of a chart's lines, between the chosen dates.
 * @param {Element} toolbar
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {Chart} chart
 */
function addCsvDownload(toolbar, panel, selection, chart) {
  addButton(toolbar, "Download CSV", () => {
    const header = [chart.dated ? "time" : "horizon", ...chart.lines.map((line) => line.name)];
    const allRows = chart.x.map((x, index) => [x, ...chart.lines.map((line) => line.y[index])]);
    const range = chosenRange(panel, chart);
    const rows = range ? allRows.slice(range.first, range.last + 1) : [];
    const ending = chart.full_length > chart.x.length ? "_thinned.csv" : ".csv";
    saveCsv(fileName(panel, selection, ending), [header, ...rows]);
  });
}

/**
 * Makes all charts show the dates of a run of this chart's points. The run is moved or cut to fit into the chart.
 * @param {Chart} chart
 * @param {number} firstIndex
 * @param {number} steps The last index less the first.
 */
function showPoints(chart, firstIndex, steps) {
  const lastIndex = chart.x.length - 1;
  const width = Math.min(lastIndex, Math.max(MIN_ZOOM_STEPS, Math.round(steps)));
  const start = clamp(Math.round(firstIndex), 0, lastIndex - width);
  const end = start + width;
  saveAndRedraw({ from: start > 0 ? chart.x[start] : null, to: end < lastIndex ? chart.x[end] : null });
}

/**
 * Returns a point's position on plotly's horizontal axis. A time is in milliseconds, and is read as UTC.
 * @param {Chart} chart
 * @param {number} index
 */
function axisPosition(chart, index) {
  const x = chart.x[index];
  if (!chart.dated) return x;
  return Date.parse(isIntraday(chart) ? `${x.replace(" ", "T")}Z` : x);
}

/**
 * Makes a drag zoom in, and a double click show all dates.
 * @param {PlotElement} area
 * @param {Chart} chart
 */
function enableMouseZoom(area, chart) {
  // Plotly counts one touch as two clicks, so a touch must not reset the zoom.
  let isMouse = true;
  area.addEventListener("pointerdown", (event) => (isMouse = event.pointerType === "mouse"), true);
  area.on("plotly_doubleclick", () => {
    if (isMouse) showPoints(chart, 0, chart.x.length - 1);
  });

  /** @param {string} time */
  const indexAt = (time) => chart.x.findLastIndex((x) => x <= String(time));
  area.on("plotly_relayout", (changes) => {
    if (!("xaxis.range[0]" in changes)) return;
    const first = Math.max(0, indexAt(changes["xaxis.range[0]"]));
    showPoints(chart, first, indexAt(changes["xaxis.range[1]"]) - first);
  });
}

/**
 * @param {HTMLElement} box
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {Chart} chart
 * @returns {Redraw}
 */
export function drawLineChart(box, panel, selection, chart) {
  const lastIndex = chart.x.length - 1;
  const canZoom = chart.dated && !panel.compact;
  /** @type {FigureBuilder} */
  const buildFigure = (theme) => lineFigure(box, panel, chart, theme);
  // `range` has the points in sight, and `cursor` is the point that the readout describes.
  let range = { first: 0, last: lastIndex };
  let cursor = lastIndex;

  const updateLegend = addLegend(box, panel, chart);
  const area = /** @type {PlotElement} */ (addElement(box, "div", "", "plot"));
  area.tabIndex = 0;
  area.setAttribute("role", "group");
  area.setAttribute("aria-label", `${panel.title}. The arrow keys read the values, and plus and minus zoom.`);
  const readout = addElement(box, "p", "", "readout");
  readout.setAttribute("role", "status");
  const toolbar = addToolbar(box);
  const updateDateFields = canZoom ? addDateFields(toolbar, chart) : null;

  const stepsInSight = () => range.last - range.first;

  /** @param {number} index */
  function setCursor(index) {
    cursor = clamp(index, 0, lastIndex);
    readout.textContent = readoutText(panel, chart, cursor);
  }

  /**
   * Moves the cursor for the keyboard. If it leaves the points in sight, the chart is centred on it.
   * @param {number} steps
   */
  function moveCursor(steps) {
    setCursor(cursor + steps);
    if (cursor < range.first || cursor > range.last) showPoints(chart, cursor - stepsInSight() / 2, stepsInSight());
    Plotly.Fx.hover(area, { xval: axisPosition(chart, cursor) });
  }

  /**
   * Multiplies the width in sight by a factor, and keeps the cursor at its place on the screen.
   * @param {number} factor
   */
  function zoom(factor) {
    showPoints(chart, cursor - (cursor - range.first) * factor, stepsInSight() * factor);
  }

  function redraw() {
    range = drawnRange(panel, chart);
    updateLegend();
    updateDateFields?.();
    setCursor(clamp(cursor, range.first, range.last));
    // An empty chart is hidden but keeps its space, so that the fields do not move while a date is being typed.
    const isEmpty = !chosenRange(panel, chart);
    area.style.visibility = isEmpty ? "hidden" : "";
    readout.classList.toggle("warning", isEmpty);
    if (isEmpty) readout.textContent = emptyRangeMessage();
    return plot(area, buildFigure);
  }

  /** @type {Record<string, () => void>} */
  const keyActions = {
    ArrowLeft: () => moveCursor(-1),
    ArrowRight: () => moveCursor(1),
    Home: () => moveCursor(-lastIndex),
    End: () => moveCursor(lastIndex),
  };
  area.onkeydown = (event) => {
    if (!keyActions[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keyActions[event.key]();
  };

  if (canZoom) {
    keyActions["+"] = () => zoom(1 / ZOOM_FACTOR);
    keyActions["-"] = () => zoom(ZOOM_FACTOR);
    addButton(toolbar, "Zoom in", keyActions["+"]);
    addButton(toolbar, "Zoom out", keyActions["-"]);
    addButton(toolbar, "Earlier", () => showPoints(chart, range.first - stepsInSight() / 2, stepsInSight()));
    addButton(toolbar, "Later", () => showPoints(chart, range.first + stepsInSight() / 2, stepsInSight()));
    if (chart.test_start_index > 0) {
      const start = chart.test_start_index;
      addButton(toolbar, "Scored period", () => showPoints(chart, start, lastIndex - start));
    }
    addButton(toolbar, "All dates", () => showPoints(chart, 0, lastIndex));
  }
  if (!panel.compact) {
    addCsvDownload(toolbar, panel, selection, chart);
    addPictureDownload(toolbar, panel, selection, buildFigure);
  }
  if (isIntraday(chart)) addNote(box, "A long straight line crosses hours without trading.");
  if (chart.note && !panel.compact) addNote(box, chart.note);

  // Plotly gives the element its method `on` when it first draws in it.
  redraw();
  area.on("plotly_hover", ({ points }) => setCursor(points[0].pointNumber));
  area.on("plotly_click", ({ points }) => setCursor(points[0].pointNumber));
  if (canZoom) enableMouseZoom(area, chart);
  return redraw;
}
