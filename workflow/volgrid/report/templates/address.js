// Keeps all of the reader's choices in the address of the report page, so that Back, a reload and a link restore them.
//
// The part after "#" is a query string, with these parameters:
//   view, asset, estimator, horizon    the tab, and the selection in the three menus
//   models                             the models that charts show, separated by commas
//   from, to                           the dates that charts show
//   at                                 the scroll position (see scrolling.js)
//   <panel key>.search, .sort, .rows   the state of one table (see tables.js)

import { findAll } from "./elements.js";
import { findOption, study } from "./study.js";

/** @import { Option, OptionKind, PageSelection } from "./types.js" */

/** @typedef {Record<string, string | null>} AddressChanges New values of parameters. Null removes a parameter. */

/** The ids of the menus at the top of the page, which are also their parameters in the address. */
export const MENUS = /** @type {const} */ (["asset", "estimator", "horizon"]);

/** The window gets this event when the charts' dates or models have changed. main.js then redraws the panels. */
export const REDRAW_EVENT = "redraw";

export function addressParameters() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * Returns the name of the option in the address or, failing that, of the first option. For horizons, that is the first
 * at which models were compared.
 * @param {OptionKind} kind
 */
function selectedName(kind) {
  const name = addressParameters().get(kind);
  const named = study[kind].find((option) => option.name === name);
  return /** @type {Option} */ (named ?? study[kind].find((option) => option.is_compared ?? true)).name;
}

/**
 * Reads the selection from the address. Summary opens on a portfolio, and Portfolios accepts no other asset.
 * @returns {PageSelection}
 */
export function readSelection() {
  const view = selectedName("view");
  const portfolios = study.asset.filter((asset) => asset.is_portfolio);
  const opensOnPortfolio = portfolios.length > 0 && ["summary", "portfolios"].includes(view);
  const defaultAsset = opensOnPortfolio ? portfolios[0] : study.asset[0];
  const allowedAssets = view === "portfolios" ? portfolios : study.asset;
  const assetName = addressParameters().get("asset");
  const asset = allowedAssets.find(({ name }) => name === assetName) ?? defaultAsset;
  return {
    view,
    asset: asset.name,
    portfolio: asset.is_portfolio ? asset.name : null,
    estimator: selectedName("estimator"),
    horizon: selectedName("horizon"),
  };
}

/** Describes each part of the address that names something which this study does not have. */
export function unknownNamesInAddress() {
  const parameters = addressParameters();
  const menus = MENUS.filter((menu) => parameters.has(menu) && !findOption(menu, parameters.get(menu)));
  return menus.map((menu) => `${menu} “${parameters.get(menu)}”`);
}

/**
 * Returns the present address, from its "#" on, with these changes.
 * @param {AddressChanges} changes
 */
export function addressWith(changes) {
  const parameters = addressParameters();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) parameters.delete(name);
    else parameters.set(name, value);
  }
  return `#${parameters}`;
}

/**
 * Sets a link's address from its data attributes, keeping the reader's other choices.
 * The link must have `data-view`. It may also have `data-asset`, a panel's key in `data-at`, and a search of that
 * panel in `data-search`.
 * @param {HTMLElement} link
 */
export function updateLink(link) {
  const { view = null, asset = readSelection().asset, at = null, search = null } = link.dataset;
  /** @type {AddressChanges} */
  const changes = { view, at, asset };
  if (at) changes[`${at}.search`] = search;
  link.setAttribute("href", addressWith(changes));
}

export function updateAllLinks() {
  findAll("a[data-view]").forEach(updateLink);
}

/**
 * Changes the address, without a new step in the browser's history and without drawing anything.
 * @param {AddressChanges} changes
 */
export function saveInAddress(changes) {
  history.replaceState(null, "", addressWith(changes));
  updateAllLinks();
}

/** @param {AddressChanges} changes */
export function saveAndRedraw(changes) {
  saveInAddress(changes);
  window.dispatchEvent(new Event(REDRAW_EVENT));
}

/** Returns the models that charts show until the reader picks others. The recommended model comes first. */
export function leadingModels() {
  const { estimator, horizon } = readSelection();
  return study.leading_models[`${estimator}|${horizon}`];
}

export function shownModels() {
  return addressParameters().get("models")?.split(",").filter(Boolean) ?? leadingModels();
}

/**
 * Shows or hides a model in all charts.
 * @param {string} model
 */
export function toggleModel(model) {
  const models = new Set(shownModels());
  if (models.has(model)) models.delete(model);
  else models.add(model);
  saveAndRedraw({ models: [...models].join(",") });
}

/**
 * Returns the range of dates that all charts show.
 *
 * `first` and `last` are as the reader gave them, or null for an open end. Times are compared as text, and one lies in
 * the range if `lowerBound <= time && time <= upperBound`. The upper bound ends in "~", which sorts after any time of
 * day, so that it covers the whole of its date. Without a last date it is "9~", which sorts after any year.
 */
export function readDateRange() {
  const parameters = addressParameters();
  const first = parameters.get("from");
  const last = parameters.get("to");
  return { first, last, isChosen: Boolean(first || last), lowerBound: first ?? "", upperBound: `${last ?? "9"}~` };
}

/** Says why the chosen dates hold nothing to show. */
export function emptyRangeMessage() {
  const { first, last, lowerBound, upperBound } = readDateRange();
  if (lowerBound > upperBound) return `The first date, ${first}, is after the last, ${last}.`;
  return `There are too few forecasts from ${first ?? "the start"} to ${last ?? "the end"}.`;
}
