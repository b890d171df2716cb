// Reads the description of the study that the report page carries as JSON, and looks up names in it.

import { findOne } from "./elements.js";

/** @import { OptionList, PageSelection, Panel, Study } from "./types.js" */

/** @type {Study} */
export const study = JSON.parse(findOne("#study").textContent);

/**
 * Returns the study's asset, estimator, horizon, model or view of this name, or undefined if it has none.
 * @param {OptionList} list
 * @param {string | number | null} name A table gives a horizon as a number.
 */
export function findOption(list, name) {
  return study[list].find((option) => option.name === String(name));
}

/**
 * Returns what a reader sees for a name. An unknown name is shown as it is.
 * @param {OptionList} list
 * @param {string | number} name
 */
export function labelOf(list, name) {
  return findOption(list, name)?.label ?? String(name);
}

/**
 * Says which part of the selection a panel shows, as in "SPY · close · 5 days".
 * @param {Panel} panel
 * @param {PageSelection} selection
 */
export function scopeLabel(panel, selection) {
  if (!panel.follows.length) return "Whole study";
  const isAboutAnAsset = panel.follows.includes("asset") || panel.follows.includes("portfolio");
  const parts = [isAboutAnAsset ? labelOf("asset", selection.asset) : "All assets"];
  if (panel.follows.includes("estimator")) parts.push(labelOf("estimator", selection.estimator));
  if (panel.follows.includes("horizon")) parts.push(labelOf("horizon", selection.horizon));
  return parts.filter(Boolean).join(" · ") + panel.aside;
}
