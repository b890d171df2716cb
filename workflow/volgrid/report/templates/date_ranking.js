// Ranks the models between the two dates that the reader has chosen in the report page's charts.
// page/date_ranking.py stores each asset's losses, summed in bins of a day or longer. The bins that lie wholly between
// the dates are added up here, and each model's ratio to the benchmark is averaged over the assets.

import { emptyRangeMessage, readDateRange } from "./address.js";
import { extent, sum, upperMedian } from "./arrays.js";
import { addElement, addNote } from "./elements.js";
import { decodeTimes, deltaDecode, loadDateRanking } from "./payloads.js";
import { study } from "./study.js";
import { drawTable } from "./tables.js";

/** @import { BinnedLosses, PageSelection, Panel, Redraw, Row } from "./types.js" */

/**
 * @typedef {object} RankingInputs The losses by date of the assets and the models that one panel ranks.
 * @property {BinnedLosses[]} assets
 * @property {string[]} models
 * @property {string} binLength "day", "week", "month" or "year".
 * @property {string[]} firstDays The first day of each bin.
 * @property {string[]} lastDays The last day of each bin.
 */

/**
 * @typedef {object} AssetTotals One asset's totals between the chosen dates.
 * @property {Map<string, number>} losses Each model's summed loss, which is NaN if it lacks any forecast.
 * @property {number} count The number of forecasts.
 */

/**
 * Loads the losses of the selected asset, if the panel is filtered by asset, and else those of all ranked assets.
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @returns {Promise<RankingInputs | null>} Null if none of those assets was scored.
 */
export async function loadRankingInputs(panel, selection) {
  const ranking = await loadDateRanking(selection);
  if (!ranking) return null;
  const isOfOneAsset = panel.filtered_by.includes("asset");
  const names = isOfOneAsset ? [selection.asset] : ranking.ranked_assets;
  const assets = names.filter((name) => Object.hasOwn(ranking.assets, name)).map((name) => ranking.assets[name]);
  if (!assets.length) return null;
  return {
    assets,
    models: isOfOneAsset ? Object.keys(assets[0].log_sums) : ranking.models,
    binLength: ranking.bin_length,
    firstDays: decodeTimes(ranking.first),
    lastDays: decodeTimes(ranking.last),
  };
}

/**
 * Decodes a model's summed loss in one of an asset's bins.
 * @param {BinnedLosses} asset
 * @param {string} model
 * @param {number} index The index among the asset's own bins.
 */
function lossInBin(asset, model, index) {
  const benchmarkLog = model === study.benchmark ? 0 : (asset.log_sums[study.benchmark][index] ?? NaN);
  return Math.exp(((asset.log_sums[model][index] ?? NaN) + benchmarkLog) / study.log_scale);
}

/**
 * @param {BinnedLosses} asset
 * @param {boolean[]} isInRange A flag for each of the ranking's bins.
 * @returns {AssetTotals}
 */
function totalsInRange(asset, isInRange) {
  const indices = deltaDecode(asset.bin_indices).flatMap((bin, index) => (isInRange[bin] ? [index] : []));
  const losses = new Map();
  for (const model of Object.keys(asset.log_sums)) {
    losses.set(model, sum(indices.map((index) => lossInBin(asset, model, index))));
  }
  return { losses, count: sum(indices.map((index) => asset.counts[index])) };
}

/**
 * Returns a model's row of the ranking. Its ratio is the geometric mean over the assets, or null if one is missing.
 * @param {string} model
 * @param {AssetTotals[]} totals
 * @returns {Row}
 */
function rankingRow(model, totals) {
  const ratios = totals.map(({ losses }) => (losses.get(model) ?? NaN) / (losses.get(study.benchmark) ?? NaN));
  const meanRatio = Math.exp(sum(ratios.map(Math.log)) / ratios.length);
  const hasRatio = Number.isFinite(meanRatio);
  const showsWins = hasRatio && totals.length > 1 && model !== study.benchmark;
  return {
    model,
    loss_ratio: hasRatio ? meanRatio : null,
    wins: showsWins ? `${ratios.filter((ratio) => ratio < 1).length} of ${ratios.length}` : null,
    n: Math.max(...totals.map(({ count }) => count)),
  };
}

/**
 * @param {HTMLElement} box
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {RankingInputs} inputs
 * @returns {Redraw}
 */
export function drawDateRanking(box, panel, selection, { assets, models, binLength, firstDays, lastDays }) {
  function redraw() {
    box.replaceChildren();
    const { lowerBound, upperBound, isChosen } = readDateRange();
    if (!isChosen) {
      addNote(box, "No dates are chosen.");
      return;
    }
    // With "~" appended, a day is still in a range that starts at some time of that day.
    const isInRange = firstDays.map((day, bin) => `${day}~` >= lowerBound && lastDays[bin] <= upperBound);

    // As in the study's own ranking, an asset with far fewer forecasts than the others is left out.
    const allTotals = assets.map((asset) => totalsInRange(asset, isInRange)).filter(({ count }) => count > 0);
    const medianCount = upperMedian(allTotals.map(({ count }) => count));
    const totals = allTotals.filter(({ count }) => count >= study.min_count_share * medianCount);
    if (!totals.length) {
      addElement(box, "p", emptyRangeMessage(), "warning");
      return;
    }

    const usedBins = assets.flatMap((asset) => deltaDecode(asset.bin_indices).filter((bin) => isInRange[bin]));
    const [firstBin, lastBin] = extent(usedBins);
    const dates = { first: firstDays[firstBin], last: lastDays[lastBin] };
    const roundingNote =
      binLength === "day" ? "" : ` To keep this page small, the dates are rounded inwards by up to a ${binLength}.`;
    addElement(box, "p", `From ${dates.first} to ${dates.last}.${roundingNote}`, "dates");
    const rows = models.map((model) => ({ ...rankingRow(model, totals), ...dates }));
    drawTable(box, panel, selection, rows);
  }

  redraw();
  return redraw;
}
