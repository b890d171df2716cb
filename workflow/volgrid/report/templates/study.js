// Reads the description of the study that the report page carries as JSON, and looks up names in it.

import { findOne } from "./elements.js";

/** @import { OptionKind, PageSelection, Panel, Study } from "./types.js" */

/** @type {Study} */
export const study = JSON.parse(findOne("#study").textContent);

/**
 * Returns the study's asset, estimator, horizon, model or view of this name, or undefined if it has none.
 * @param {OptionKind} kind "asset", "estimator", "horizon", "model" or "view".
 * @param {string | number | null} name A table gives a horizon as a number.
 */
export function findOption(kind, name) {
  return study[kind].find((option) => option.name === String(name));
}

/**
 * Returns what a reader sees for a name. An unknown name is shown as it is.
 * @param {OptionKind} kind
 * @param {string | number} name
 */
export function labelOf(kind, name) {
  return findOption(kind, name)?.label ?? String(name);
}

/**
 * Says which part of the reader's selection a panel shows, as in "SPY · close · 5 days". A suffix such as
 * " · all horizons" may follow. The selected asset can be a portfolio.
 * @param {Panel} panel
 * @param {PageSelection} selection
 */
export function scopeLabel(panel, selection) {
  if (!panel.filtered_by.length) return "Whole study";
  const isAboutAnAsset = panel.filtered_by.includes("asset") || panel.filtered_by.includes("portfolio");
  const parts = [isAboutAnAsset ? labelOf("asset", selection.asset) : "All assets"];
  if (panel.filtered_by.includes("estimator")) parts.push(labelOf("estimator", selection.estimator));
  if (panel.filtered_by.includes("horizon")) parts.push(labelOf("horizon", selection.horizon));
  return parts.join(" · ") + panel.label_suffix;
}
