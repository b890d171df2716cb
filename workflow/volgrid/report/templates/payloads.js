// Unpacks the tables and charts that the report page carries, when a panel first needs them.
// A payload is gzipped text, in base64, in a script element. page/payloads.py and page/page_encoding.py write them.

import { addElement } from "./elements.js";
import { study } from "./study.js";

/** @import { Chart, EncodedChart, EncodedDateRanking, PageSelection, Panel, Row } from "./types.js" */

const SECONDS_PER_DAY = 86400;

/**
 * The payloads that have been asked for, by their element's id.
 * @type {Map<string, Promise<any>>}
 */
const cache = new Map();

/**
 * Returns a payload's text, or null if the page has no such payload.
 * @param {string} id
 */
async function decompress(id) {
  const element = document.getElementById(id);
  if (!element) return null;
  const binary = atob(element.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

/**
 * Returns a payload's JSON, or an empty object if the page has no such payload.
 * @param {string} id
 * @returns {Promise<any>}
 */
async function loadJson(id) {
  if (!cache.has(id)) {
    const parsed = decompress(id).then((text) => JSON.parse(text ?? "{}"));
    cache.set(id, parsed);
  }
  return cache.get(id);
}

/**
 * Returns one of the selected asset's payloads, whose ids end in the asset's index.
 * @param {"tables" | "charts" | "outlook"} prefix
 * @param {PageSelection} selection
 */
function loadAssetJson(prefix, selection) {
  return loadJson(`${prefix}-${study.asset.findIndex((asset) => asset.name === selection.asset)}`);
}

/** Unpacks and runs plotly.js, once. That defines the global `Plotly`. */
export function loadPlotly() {
  if (!cache.has("plotly")) {
    const started = decompress("plotly").then((code) => addElement(document.head, "script", code ?? ""));
    cache.set("plotly", started);
  }
  return cache.get("plotly");
}

/**
 * Returns the rows of a panel's table that match the selection, or null if they were left out to keep the page small.
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @returns {Promise<Row[] | null>}
 */
export async function loadRows(panel, selection) {
  const layout = study.tables[panel.source];
  const tables = await (layout.by_asset ? loadAssetJson("tables", selection) : loadJson("tables"));
  /** @type {unknown[][] | null | undefined} */
  const columns = tables[panel.source];
  if (columns === null) return null;
  if (!columns?.length) return [];
  const rows = columns[0].map((_, rowIndex) =>
    Object.fromEntries(layout.columns.map(({ name }, columnIndex) => [name, columns[columnIndex][rowIndex]])),
  );
  // A row with a blank key, such as a row that holds for all estimators, matches any selection.
  return rows
    .filter((row) => panel.filtered_by.every((key) => String(row[key] ?? selection[key]) === String(selection[key])))
    .filter((row) => !panel.filter_column || row[panel.filter_column]);
}

/**
 * Undoes `delta_encode` of page_encoding.py: with one decimal, [201, 2, null, -1] becomes [20.1, 20.3, null, 20.2].
 * @template {number | null} Value
 * @param {Value[]} deltas
 */
export function deltaDecode(deltas, decimals = 0) {
  let total = 0;
  const values = deltas.map((delta) => {
    if (delta === null) return null;
    total += delta;
    return total / 10 ** decimals;
  });
  return /** @type {Value[]} */ (values);
}

/**
 * Turns delta-encoded seconds into "YYYY-MM-DD", or "YYYY-MM-DD HH:MM" unless all fall on midnight.
 * Times are kept as text, so that the reader's time zone cannot move them.
 * @param {number[]} deltas
 */
export function decodeTimes(deltas) {
  const times = deltaDecode(deltas);
  const pattern = times.every((seconds) => seconds % SECONDS_PER_DAY === 0) ? "YYYY-MM-DD" : "YYYY-MM-DD HH:MM";
  return times.map((seconds) => new Date(1000 * seconds).toISOString().slice(0, pattern.length).replace("T", " "));
}

/**
 * Returns all assets' losses by date for the selected estimator and horizon, or null if there is no such ranking.
 * @param {PageSelection} selection
 * @returns {Promise<EncodedDateRanking | null>}
 */
export async function loadDateRanking(selection) {
  const ranking = await loadJson(`date-ranking-${selection.estimator}|${selection.horizon}`);
  return ranking.assets ? ranking : null;
}

/**
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @returns {Promise<EncodedChart | null | undefined>}
 */
async function loadEncodedChart(panel, selection) {
  // "lead" is the Ranking tab's chart of cumulative loss over all assets.
  if (panel.source === "lead") return (await loadDateRanking(selection))?.cumulative_loss;
  const charts = await loadAssetJson(panel.source === "outlook" ? "outlook" : "charts", selection);
  // The panel's first key is the asset, which has chosen the payload. The other keys choose a chart in it.
  return charts[[panel.source, ...panel.filtered_by.slice(1).map((key) => selection[key])].join("|")];
}

/**
 * Returns a panel's line chart for the selection, or null if there is none.
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @returns {Promise<Chart | null>}
 */
export async function loadChart(panel, selection) {
  const encoded = await loadEncodedChart(panel, selection);
  if (!encoded) return null;
  return {
    ...encoded,
    x: encoded.dated ? decodeTimes(encoded.x) : deltaDecode(encoded.x),
    lines: encoded.lines.map((line) => ({ ...line, y: deltaDecode(line.y, encoded.decimals) })),
    band: encoded.band.map((edge) => deltaDecode(edge, encoded.decimals)),
  };
}
