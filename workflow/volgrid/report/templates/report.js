"use strict";
// Fills the page's tables and charts for the chosen slice. Text enters only through textContent.

const data = JSON.parse(document.getElementById("data").textContent);
const KEYS = ["asset", "estimator", "horizon"];
const shown = new Set(data.shown);
const all = (selector) => document.querySelectorAll(selector);
const chosen = (key) => document.getElementById(key).value;
const isModel = (name) => data.models.includes(name);

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function addName(parent, name) {
  if (isModel(name)) add(parent, "span", "", "dot").style.background = data.colours[name];
  parent.append(name);
}

function sliceRows({ columns, rows }) {
  const records = rows.map((row) => Object.fromEntries(columns.map((column, i) => [column, row[i]])));
  return records.filter((record) => KEYS.every((key) => !record[key] || record[key] === chosen(key)));
}

function heading(column) {
  return column.replaceAll("_", " ").replace(/\b(qlike|rmse|mape|mae|mcs|dm|fz|es|cpu|adf|acf|lm|arch)\b/g, (word) => word.toUpperCase());
}

function fillTable(box) {
  const source = data.tables[box.dataset.table], rows = sliceRows(source);
  if (!rows.length) return add(box, "p", box.dataset.empty, "small");
  const columns = source.columns.filter((column) => ![...KEYS, "note"].includes(column) && rows.some((row) => row[column]));
  const kind = (column) => (source.numeric[source.columns.indexOf(column)] ? "number" : "");
  const table = add(box, "table"), head = add(add(table, "thead"), "tr"), body = add(table, "tbody");
  for (const column of columns) add(head, "th", heading(column), kind(column));
  for (const row of rows) {
    const line = add(body, "tr");
    for (const column of columns) addName(add(line, "td", "", row[column].length > 40 ? "long" : kind(column)), row[column]);
  }
  for (const note of new Set(rows.map((row) => row.note).filter(Boolean))) {
    const subjects = new Set(rows.filter((row) => row.note === note).map((row) => row[columns[0]]));
    add(box, "div", `${[...subjects].join(", ")}: ${note}`, "small");
  }
}

function fillMatrix(box) {
  const tests = sliceRows(data.tables.dm);
  if (!tests.length) return add(box, "p", "There is only one model, so there is nothing to test.", "small");
  const table = add(box, "table"), head = add(add(table, "thead"), "tr"), body = add(table, "tbody");
  for (const name of ["", ...data.models]) add(head, "th", name);
  for (const model of data.models) {
    const line = add(body, "tr");
    addName(add(line, "td"), model);
    for (const rival of data.models) {
      const test = tests.find((t) => (t.model_a === model && t.model_b === rival) || (t.model_a === rival && t.model_b === model));
      const cell = add(line, "td", "", "number");
      if (!test?.statistic) continue;
      const statistic = test.model_a === model ? +test.statistic : -test.statistic;
      Object.assign(cell, { textContent: statistic.toFixed(1), title: `p ${test.p_value}, Holm ${test.p_holm}` });
      if (+test.p_holm < 0.05) cell.classList.add(statistic < 0 ? "better" : "worse");
    }
  }
  for (const note of new Set(tests.map((test) => test.note).filter(Boolean))) add(box, "p", `Blank: ${note}.`, "small");
}

function chosenChart(name) {
  const key = [name, ...KEYS.map(chosen)];
  return data.charts[key.join("|")] ?? data.charts[key.slice(0, -1).join("|")];
}

function fillChart(box) {
  const chart = chosenChart(box.dataset.chart);
  if (!chart) return add(box, "p", "There are too few out-of-sample periods to draw this.", "small");
  const x = unpack(chart.x), names = Object.keys(chart.lines);
  const visible = [...names.filter((name) => !isModel(name)), ...names.filter((name) => shown.has(name))];
  const lines = visible
    .map((name) => ({ name, x, y: unpack(chart.lines[name]), colour: isModel(name) ? data.colours[name] : "#bfc3c8" }))
    .filter((line) => line.y.some(Number.isFinite));
  const marks = Object.entries(chart.marks ?? {})
    .filter(([name]) => shown.has(name))
    .map(([name, [at, y]]) => ({ x: unpack(at), y: unpack(y), colour: data.colours[name] }));
  if (lines.length) drawChart(box, lines, marks);
  else add(box, "p", "No model is chosen, or the chosen ones have too few earlier forecasts.", "small");
  const chips = add(box, "div", "", "chips");
  for (const model of data.models.filter((name) => names.includes(name))) {
    const button = add(chips, "button");
    addName(button, model);
    button.setAttribute("aria-pressed", shown.has(model));
    button.onclick = () => {
      if (!shown.delete(model)) shown.add(model);
      refill("[data-chart]", fillChart);
    };
  }
  if (chart.thinned) add(box, "div", `Lines are thinned to ${x.length} points; the tables use every period.`, "small");
}

function refill(selector, fill) {
  for (const box of all(selector)) {
    box.style.minHeight = `${box.offsetHeight}px`; // Keeps the page from jumping while the box is empty.
    box.replaceChildren();
    fill(box);
    box.style.minHeight = "";
  }
}

function render() {
  for (const label of all(".slice")) {
    label.textContent = label.dataset.keys.split(" ").map((key) => (key === "horizon" ? "h = " : "") + chosen(key)).join(", ");
  }
  for (const date of all("[data-date-of]")) date.textContent = chosenChart(date.dataset.dateOf).date;
  refill("[data-table]", fillTable);
  refill("#matrix", fillMatrix);
  refill("[data-chart]", fillChart);
}

document.getElementById("choice").addEventListener("change", render);
window.addEventListener("resize", () => refill("[data-chart]", fillChart));
render();
