// Charts of lines, with zoom and a readout by mouse, touch or keyboard.

const FEWEST_POINTS = 5;

const milliseconds = (time) => Date.parse(time.length > 10 ? `${time.replace(" ", "T")}Z` : time);
const lineName = (line) => (line.is_model ? label("model", line.name) : line.name);

/** A glance has the recommended model alone. */
function visibleLines(panel, chart) {
  const shown = panel.glance ? firstShown().slice(0, 1) : shownModels();
  return chart.lines.filter((line) => !line.is_model || chart.band.length || shown.includes(line.name));
}

function lineTraces(chart, line, look) {
  const color = colourOf(line.is_model ? line.name : null, look);
  const name = plotlyText(lineName(line));
  const style = { color, width: chart.band.length ? 2 : line.is_model && line.name !== study.benchmark ? 1.5 : 1 };
  const mode = chart.dated || !line.is_model ? "lines" : "lines+markers";
  const traces = [{ x: chart.x, y: line.y, name, mode, line: style, yhoverformat: `.${chart.decimals}f` }];
  if (line.marks.length) {
    // The first model has dots, and each other a wider ring, so that none hides another.
    const ring = Math.max(0, [...new Set([firstShown()[0], ...shownModels()])].indexOf(line.name));
    const [x, y] = [chart.x, chart.lines[0].y].map((values) => line.marks.map((i) => values[i]));
    const symbol = ring ? "circle-open" : "circle";
    const marker = { color, symbol, size: 7 + 5 * ring, line: { color: look.text, width: 1 } };
    traces.push({ x, y, mode: "markers", marker, hoverinfo: "skip", name: `${name}: exceeded` });
  }
  return traces;
}

function bandTraces(chart, look) {
  const fillcolor = colourOf(chart.lines.at(-1).name, look);
  const known = (values) => values.filter((_, i) => chart.band.every((edge) => edge[i] !== null));
  const [x, low, high] = [chart.x, ...chart.band].map(known);
  const edge = { x: [...x, ...x.toReversed()], y: [...low, ...high.toReversed()] };
  // The outline shows the interval of a single horizon.
  const line = { color: fillcolor, width: 3 };
  return [{ ...edge, mode: "lines", line, fill: "toself", fillcolor, opacity: 0.18, hoverinfo: "skip" }];
}

/** The places of the first and the last point in the chosen span, or null if it has too few. */
function chosenPlaces(panel, chart) {
  if (!chart.dated || panel.glance) return [0, chart.x.length - 1];
  const { from, to } = readSpan();
  const span = [chart.x.findIndex((x) => x >= from), chart.x.findLastIndex((x) => x <= to)];
  return span[0] >= 0 && span[1] > span[0] ? span : null;
}

const spanOf = (panel, chart) => chosenPlaces(panel, chart) ?? [0, chart.x.length - 1];

/** The y axis fits the points in sight. */
function lineFigure(box, panel, chart, look) {
  const [lines, span] = [visibleLines(panel, chart), spanOf(panel, chart)];
  const layout = baseLayout(box, look, panel.glance ? GLANCE_HEIGHT : 320);
  const inSight = [...lines.map((line) => line.y), ...chart.band].flatMap((y) => y.slice(span[0], span[1] + 1));
  const values = inSight.filter((value) => value !== null);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0] ?? 0));
  const room = 0.04 * (high - low) || 1;
  Object.assign(layout.yaxis, { title: { text: panel.unit }, range: [low - room, high + room] });
  if (chart.dated) {
    const hoverformat = chart.x[0].length > 10 ? "%Y-%m-%d %H:%M" : "%Y-%m-%d";
    Object.assign(layout.xaxis, { type: "date", range: span.map((i) => chart.x[i]), hoverformat, fixedrange: panel.glance });
  } else {
    const text = `${study.period}s ${chart.band.length ? "from now" : "ahead"}`;
    Object.assign(layout.xaxis, { title: { text }, fixedrange: true });
    if (chart.x.length < 8) layout.xaxis.dtick = 1;
  }
  if (chart.scored_from > 0) {
    const dates = { x0: chart.x[chart.scored_from], x1: chart.x.at(-1) };
    const fill = { fillcolor: look.band, line: { width: 0 }, layer: "below" };
    layout.shapes = [{ type: "rect", yref: "paper", y0: 0, y1: 1, ...dates, ...fill }];
  }
  // On a touch screen a drag must scroll the page, so the buttons zoom.
  Object.assign(layout, { hovermode: "x unified", dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom" });
  const band = chart.band.length ? bandTraces(chart, look) : [];
  return { data: [...band, ...lines.flatMap((line) => lineTraces(chart, line, look))], layout };
}

function addKey(box, panel, chart) {
  const key = add(box, "div", "", "key");
  const buttons = new Map();
  for (const line of panel.glance ? visibleLines(panel, chart) : chart.lines) {
    if (line.is_model && !panel.glance) buttons.set(line.name, addButton(key, "", () => toggleModel(line.name)));
    addModel(buttons.get(line.name) ?? add(key, "span"), line.name);
  }
  return () => buttons.forEach((button, model) => (button.ariaPressed = shownModels().includes(model)));
}

function readoutText(panel, chart, place) {
  const spell = (y) => y[place].toFixed(chart.decimals) + (panel.unit.includes("%") ? "%" : "");
  const lines = visibleLines(panel, chart).filter((line) => line.y[place] !== null);
  const hasBand = chart.band.length && chart.band.every((edge) => edge[place] !== null);
  const band = hasBand ? ` (${chart.band.map(spell).join(" to ")})` : "";
  const when = chart.dated ? chart.x[place] : `${study.period} ${chart.x[place]}`;
  return `${when}: ${lines.map((line) => `${lineName(line)} ${spell(line.y)}`).join(", ") || "none"}${band}`;
}

/** Returns a function that fills them: with the chosen dates, as they were typed, or else with the chart's ends. */
function addDateFields(tools, chart) {
  const fields = ["from", "to"].map((end) => {
    const field = Object.assign(add(add(tools, "label", end === "from" ? "From " : "to "), "input"), { type: "date" });
    // With a longer year allowed, the field would wait for a fifth digit. A year is 0002 while 2020 is being typed.
    field.max = "9999-12-31";
    field.onchange = () => field.value.startsWith("0") || rememberAndRedraw({ [end]: field.value || null });
    return field;
  });
  return () => {
    const { first, last } = readSpan();
    const dates = [first ?? chart.x[0], last ?? chart.x.at(-1)];
    fields.forEach((field, i) => field.matches(":focus-within") || (field.value = dates[i].slice(0, 10)));
  };
}

function addChartDownloads(tools, panel, selection, chart, figure) {
  const header = [chart.dated ? "time" : "horizon", ...chart.lines.map((line) => line.name)];
  function rows() {
    const [first, last] = chosenPlaces(panel, chart) ?? [0, -1];
    return [header, ...chart.x.map((x, i) => [x, ...chart.lines.map((line) => line.y[i])]).slice(first, last + 1)];
  }
  const ending = chart.periods > chart.x.length ? "_thinned.csv" : ".csv";
  addButton(tools, "Download CSV", () => saveCsv(fileName(panel, selection, ending), rows()));
  addPictureDownload(tools, panel, selection, figure);
}

function drawLines(box, panel, selection, chart) {
  const last = chart.x.length - 1;
  let span = [0, last];
  let cursor = last;
  let isTouched = false;
  let showDates = null;
  const figure = (look) => lineFigure(box, panel, chart, look);
  const markKey = addKey(box, panel, chart);
  const area = Object.assign(add(box, "div", "", "plot"), { tabIndex: 0 });
  area.setAttribute("role", "group");
  area.setAttribute("aria-label", `${panel.title}. The arrow keys read the values, and plus and minus zoom.`);
  const readout = add(box, "p", "", "readout");
  readout.setAttribute("role", "status");
  const tools = add(box, "div", "", "tools");

  function read(place) {
    cursor = Math.max(0, Math.min(last, place));
    readout.textContent = readoutText(panel, chart, cursor);
  }
  function redraw() {
    span = spanOf(panel, chart);
    markKey();
    showDates?.();
    read(Math.max(span[0], Math.min(span[1], cursor)));
    // The chart keeps its place, so that the fields do not move while a date is being typed.
    const isEmpty = !chosenPlaces(panel, chart);
    area.style.visibility = isEmpty ? "hidden" : "";
    readout.classList.toggle("warning", isEmpty);
    if (isEmpty) readout.textContent = emptySpanMessage();
    return plot(area, figure);
  }
  function show(first, width) {
    const steps = Math.min(last, Math.max(FEWEST_POINTS, Math.round(width)));
    const start = Math.max(0, Math.min(last - steps, Math.round(first)));
    rememberAndRedraw({ from: start > 0 ? chart.x[start] : null, to: start + steps < last ? chart.x[start + steps] : null });
  }
  const width = () => span[1] - span[0];
  const zoom = (factor) => show(cursor - (cursor - span[0]) * factor, width() * factor);
  const placeOf = (time) => chart.x.findLastIndex((x) => x <= String(time));

  function step(by) {
    read(cursor + by);
    if (cursor < span[0] || cursor > span[1]) show(cursor - width() / 2, width());
    Plotly.Fx.hover(area, { xval: chart.dated ? milliseconds(chart.x[cursor]) : chart.x[cursor] });
  }
  const keys = { ArrowLeft: () => step(-1), ArrowRight: () => step(1), Home: () => step(-last), End: () => step(last) };

  if (chart.dated && !panel.glance) {
    showDates = addDateFields(tools, chart);
    Object.assign(keys, { "+": () => zoom(0.5), "-": () => zoom(2) });
    addButton(tools, "Zoom in", () => zoom(0.5));
    addButton(tools, "Zoom out", () => zoom(2));
    addButton(tools, "Earlier", () => show(span[0] - width() / 2, width()));
    addButton(tools, "Later", () => show(span[0] + width() / 2, width()));
    if (chart.scored_from > 0) addButton(tools, "Scored period", () => show(chart.scored_from, last - chart.scored_from));
    addButton(tools, "All dates", () => show(0, last));
  }
  area.onkeydown = (event) => {
    if (!keys[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  };
  if (!panel.glance) addChartDownloads(tools, panel, selection, chart, figure);
  if (chart.dated && chart.x[0].length > 10) add(box, "p", "A long straight line crosses hours without trading.", "note");
  if (chart.note && !panel.glance) add(box, "p", chart.note, "note");
  redraw();
  area.addEventListener("pointerdown", (event) => (isTouched = event.pointerType !== "mouse"), true);
  for (const event of ["plotly_hover", "plotly_click"]) area.on(event, ({ points }) => read(points[0].pointNumber));
  // Plotly counts one touch as two clicks.
  area.on("plotly_doubleclick", () => isTouched || panel.glance || !chart.dated || show(0, last));
  area.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change)) return;
    const first = Math.max(0, placeOf(change["xaxis.range[0]"]));
    show(first, placeOf(change["xaxis.range[1]"]) - first);
  });
  return redraw;
}
