// Charts of lines, with zoom and a readout by mouse, touch or keyboard.

const FEWEST_POINTS = 5;

const milliseconds = (time) => Date.parse(time.length > 10 ? `${time.replace(" ", "T")}Z` : time);
const lineName = (line) => (line.is_model ? label("model", line.name) : line.name);
const visibleLines = (chart) => chart.lines.filter((line) => !line.is_model || shownModels().includes(line.name));

function lineTraces(chart, line, look) {
  const color = colourOf(line.is_model ? line.name : null, look);
  const name = plotlyText(lineName(line));
  const style = { color, width: line.is_model && line.name !== study.benchmark ? 1.5 : 1 };
  const mode = chart.dated ? "lines" : "lines+markers";
  const traces = [{ x: chart.x, y: line.y, name, mode, line: style, yhoverformat: `.${chart.decimals}f` }];
  if (line.marks.length) {
    const [x, y] = [chart.x, chart.lines[0].y].map((values) => line.marks.map((i) => values[i]));
    const marker = { color, symbol: "circle-open", size: 8 };
    traces.push({ x, y, mode: "markers", marker, hoverinfo: "skip", name: `${name}: exceeded` });
  }
  return traces;
}

/** `span` holds the places of the first and the last point in sight. The y axis fits those points. */
function lineFigure(box, panel, chart, span, look) {
  const lines = visibleLines(chart);
  const layout = baseLayout(box, look, 320);
  const values = lines.flatMap((line) => line.y.slice(span[0], span[1] + 1)).filter((value) => value !== null);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0] ?? 0));
  const room = 0.04 * (high - low) || 1;
  Object.assign(layout.yaxis, { title: { text: panel.unit }, range: [low - room, high + room] });
  if (chart.dated) {
    const hoverformat = chart.x[0].length > 10 ? "%Y-%m-%d %H:%M" : "%Y-%m-%d";
    Object.assign(layout.xaxis, { type: "date", range: span.map((i) => chart.x[i]), hoverformat });
  } else {
    Object.assign(layout.xaxis, { title: { text: `${study.period}s ahead` }, fixedrange: true });
    if (chart.x.length < 8) layout.xaxis.dtick = 1;
  }
  if (chart.scored_from > 0) {
    const dates = { x0: chart.x[chart.scored_from], x1: chart.x.at(-1) };
    const fill = { fillcolor: look.band, line: { width: 0 }, layer: "below" };
    layout.shapes = [{ type: "rect", yref: "paper", y0: 0, y1: 1, ...dates, ...fill }];
  }
  // On a touch screen a drag must scroll the page, so the buttons zoom.
  Object.assign(layout, { hovermode: "x unified", dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom" });
  return { data: lines.flatMap((line) => lineTraces(chart, line, look)), layout };
}

function addKey(box, chart) {
  const key = add(box, "div", "", "key");
  const buttons = new Map();
  for (const line of chart.lines) {
    if (line.is_model) buttons.set(line.name, addButton(key, "", () => toggleModel(line.name)));
    addModel(buttons.get(line.name) ?? add(key, "span"), line.name);
  }
  return () => buttons.forEach((button, model) => (button.ariaPressed = shownModels().includes(model)));
}

function readoutText(chart, place) {
  const when = chart.dated ? chart.x[place] : `${study.period}s ahead ${chart.x[place]}`;
  const value = (line) => (line.y[place] === null ? "none" : line.y[place].toFixed(chart.decimals));
  return `${when}: ${visibleLines(chart).map((line) => `${lineName(line)} ${value(line)}`).join(", ")}`;
}

function addChartDownloads(tools, panel, selection, chart, figure) {
  const header = [chart.dated ? "time" : "horizon", ...chart.lines.map((line) => line.name)];
  const rows = () => [header, ...chart.x.map((x, i) => [x, ...chart.lines.map((line) => line.y[i])])];
  const ending = chart.periods > chart.x.length ? "_thinned.csv" : ".csv";
  addButton(tools, "Download CSV", () => saveCsv(fileName(panel, selection, ending), rows()));
  addPictureDownload(tools, panel, selection, figure);
}

function drawLines(box, panel, selection, chart) {
  const last = chart.x.length - 1;
  let span = [0, last];
  let cursor = last;
  const figure = (look) => lineFigure(box, panel, chart, span, look);
  const markKey = addKey(box, chart);
  const area = Object.assign(add(box, "div", "", "plot"), { tabIndex: 0 });
  area.setAttribute("role", "group");
  area.setAttribute("aria-label", `${panel.title}. The arrow keys read the values, and plus and minus zoom.`);
  const readout = add(box, "p", "", "readout");
  readout.setAttribute("role", "status");
  const tools = add(box, "div", "", "tools");

  function read(place) {
    cursor = Math.max(0, Math.min(last, place));
    readout.textContent = readoutText(chart, cursor);
  }
  function redraw() {
    markKey();
    read(cursor);
    return plot(area, figure);
  }
  function show(first, width) {
    const steps = Math.min(last, Math.max(FEWEST_POINTS, Math.round(width)));
    const start = Math.max(0, Math.min(last - steps, Math.round(first)));
    span = [start, start + steps];
    cursor = Math.max(span[0], Math.min(span[1], cursor));
    redraw();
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

  if (chart.dated) {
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
  addChartDownloads(tools, panel, selection, chart, figure);
  if (chart.dated && chart.x[0].length > 10) add(box, "p", "A long straight stretch spans hours without trading.", "note");
  if (chart.note) add(box, "p", chart.note, "note");
  redraw();
  area.on("plotly_hover", ({ points }) => read(points[0].pointNumber));
  area.on("plotly_doubleclick", () => show(0, last));
  area.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change)) return;
    const first = Math.max(0, placeOf(change["xaxis.range[0]"]));
    show(first, placeOf(change["xaxis.range[1]"]) - first);
  });
  return redraw;
}
