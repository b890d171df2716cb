"use strict";
// Line charts in SVG. A packed line is [low, high, base64 of 16-bit steps], where the top step is a blank.

function unpack([low, high, text]) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return Array.from(new Uint16Array(bytes.buffer), (step) => (step === 65535 ? NaN : low + (step / 65534) * (high - low)));
}

function shape(parent, tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function extent(arrays) {
  const values = arrays.flat().filter(Number.isFinite);
  const low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  return high - low > 1e-9 ? [low, high] : [low - 1, high + 1];
}

function numberTicks([low, high], count, smallest = 0) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = Math.max(smallest, power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= count));
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high; i++) ticks.push([i * step, String(+(i * step).toPrecision(10))]);
  return ticks;
}

function dateTicks([low, high], count) {
  const day = 864e5, start = new Date(low), months = (high - low) / (30.4 * day);
  const label = (time, length) => [time, new Date(time).toISOString().slice(0, length)];
  if (months < 3) return numberTicks([low / day, high / day], count, 1).map(([days]) => label(days * day, 10));
  const step = [1, 2, 3, 6, 12, 24, 60, 120, 240].find((size) => months / size <= count) ?? 600;
  const ticks = [];
  for (let month = 0; Date.UTC(start.getUTCFullYear(), month) <= high; month += step) {
    ticks.push(label(Date.UTC(start.getUTCFullYear(), month), step >= 12 ? 4 : 7));
  }
  return ticks.filter(([time]) => time >= low);
}

// `lines` and `marks` are lists of {name, x, y, colour}.
function drawChart(box, lines, marks) {
  const width = box.clientWidth, height = width < 600 ? 240 : 320;
  const [left, right, top, bottom] = [58, width - 30, 10, height - 38];
  const xRange = extent(lines.map((line) => line.x));
  const [low, high] = extent([...lines, ...marks].map((line) => line.y));
  const yRange = [low - (high - low) * 0.04, high + (high - low) * 0.04];
  const across = (x) => (left + ((x - xRange[0]) / (xRange[1] - xRange[0])) * (right - left)).toFixed(1);
  const up = (y) => (bottom - ((y - yRange[0]) / (yRange[1] - yRange[0])) * (bottom - top)).toFixed(1);
  const svg = shape(box, "svg", { width, height, role: "img", "aria-label": box.dataset.y });
  for (const [y, text] of numberTicks(yRange, 7)) {
    shape(svg, "line", { x1: left, x2: right, y1: up(y), y2: up(y), stroke: "#e4e8ec" });
    shape(svg, "text", { x: left - 5, y: up(y), dy: 4, "text-anchor": "end" }, text);
  }
  const count = Math.floor((right - left) / 75);
  for (const [x, text] of box.dataset.x === "Date" ? dateTicks(xRange, count) : numberTicks(xRange, count + 2, 1)) {
    shape(svg, "line", { x1: across(x), x2: across(x), y1: top, y2: bottom, stroke: "#e4e8ec" });
    shape(svg, "text", { x: across(x), y: bottom + 15, "text-anchor": "middle" }, text);
  }
  shape(svg, "text", { x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, box.dataset.x);
  shape(svg, "text", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, box.dataset.y);
  for (const { name, x, y, colour } of lines) {
    const points = x.flatMap((at, i) => (Number.isFinite(y[i]) ? [`${across(at)},${up(y[i])}`] : []));
    const style = { fill: "none", stroke: colour, "stroke-width": points.length > 1 ? 1.2 : 8, "stroke-linecap": "round" };
    shape(shape(svg, "polyline", { points: [points[0], ...points].join(" "), "data-name": name, ...style }), "title", {}, name);
  }
  for (const { x, y, colour } of marks) {
    x.forEach((at, i) => shape(svg, "circle", { cx: across(at), cy: up(y[i]), r: 3.5, fill: "none", stroke: colour }));
  }
}
