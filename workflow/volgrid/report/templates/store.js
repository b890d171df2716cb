// The data inside the page. Large parts are compressed, and are unpacked when first needed.

const study = JSON.parse(document.getElementById("study").textContent);
const unpacked = new Map();

async function inflate(id) {
  const letters = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function payload(id) {
  if (!unpacked.has(id)) unpacked.set(id, document.getElementById(id) ? inflate(id).then(JSON.parse) : {});
  return unpacked.get(id);
}

function loadPlotly() {
  const run = (code) => add(document.head, "script", code);
  if (!unpacked.has("plotly")) unpacked.set("plotly", inflate("plotly").then(run));
  return unpacked.get("plotly");
}

const entry = (axis, name) => study[axis].find((item) => item.name === String(name));
const label = (axis, name) => entry(axis, name)?.label ?? String(name);
const assetPlace = (name) => study.asset.indexOf(entry("asset", name));

/** The rows of a panel's table under the selection, or null if they were left out of the page. */
async function rowsOf(panel, selection) {
  const { columns, by_asset } = study.tables[panel.source];
  const values = (await payload(by_asset ? `tables-${assetPlace(selection.asset)}` : "tables"))[panel.source];
  if (values === null) return null;
  const rows = (values?.[0] ?? []).map((_, i) => Object.fromEntries(columns.map((c, j) => [c.name, values[j][i]])));
  const matches = (row, axis) => (row[axis] ?? null) === null || String(row[axis]) === selection[axis];
  return rows.filter((row) => panel.follows.every((axis) => matches(row, axis)) && (!panel.only || row[panel.only]));
}

/** Whole numbers, each given as its step from the last one that was not blank. */
function fromSteps(steps, decimals) {
  let total = 0;
  return steps.map((step) => (step === null ? null : (total += step) / 10 ** decimals));
}

/** From steps of seconds. Times are text, so that no time zone can move them. */
function timesOf(steps) {
  const positions = fromSteps(steps, 0);
  const width = positions.every((seconds) => seconds % 86400 === 0) ? 10 : 16;
  return positions.map((seconds) => new Date(1000 * seconds).toISOString().slice(0, width).replace("T", " "));
}

async function packedChart(panel, selection) {
  if (panel.source === "lead") return (await spansOf(selection)).lead;
  const key = [panel.source, ...panel.follows.slice(1).map((axis) => selection[axis])].join("|");
  return (await payload(`${panel.source === "outlook" ? "outlook" : "charts"}-${assetPlace(selection.asset)}`))[key];
}

/** A panel's chart under the selection. */
async function chartOf(panel, selection) {
  const packed = await packedChart(panel, selection);
  if (!packed) return null;
  return {
    ...packed,
    x: packed.dated ? timesOf(packed.x) : fromSteps(packed.x, 0),
    lines: packed.lines.map((line) => ({ ...line, y: fromSteps(line.y, packed.decimals) })),
    band: packed.band.map((edge) => fromSteps(edge, packed.decimals)),
  };
}
