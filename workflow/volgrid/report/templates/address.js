// All that a reader chooses lives in the address, so Back, a reload and a shared link restore it.

const AXES = ["asset", "estimator", "horizon"];
const portfolios = study.asset.filter((choice) => choice.is_portfolio);
const inAddress = () => new URLSearchParams(location.hash.slice(1));

/** `portfolio` is the asset, if it is one. The summary opens on a portfolio, and their own view shows nothing else. */
function readSelection() {
  const given = inAddress();
  const chosen = (axis, choices = study[axis]) => choices.find((choice) => choice.name === given.get(axis));
  const known = (axis) => (chosen(axis) ?? study[axis].find((choice) => choice.is_compared ?? true)).name;
  const view = known("view");
  const first = (["summary", "portfolios"].includes(view) && portfolios[0]) || study.asset[0];
  const asset = chosen("asset", view === "portfolios" ? portfolios : study.asset) ?? first;
  const portfolio = asset.is_portfolio ? asset.name : null;
  return { view, asset: asset.name, portfolio, estimator: known("estimator"), horizon: known("horizon") };
}

/** The parts of the address that name something which this study does not have. */
function unknownInAddress() {
  const given = inAddress();
  const unknown = AXES.filter((axis) => given.has(axis) && !entry(axis, given.get(axis)));
  return unknown.map((axis) => `${axis} “${given.get(axis)}”`);
}

/** A change to null removes that part. */
function addressOf(changes) {
  const parts = Object.entries({ ...Object.fromEntries(inAddress()), ...changes });
  return `#${new URLSearchParams(parts.filter(([, value]) => value !== null))}`;
}

/** A link names its view, and perhaps an asset, a panel and a search of that panel. The selected asset stays. */
function pointLink(link) {
  const { view, asset = readSelection().asset, at = null, search } = link.dataset;
  link.href = addressOf({ view, at, asset, ...(at && { [`${at}.search`]: search ?? null }) });
}

/** Changes the address without a step in the history. */
function remember(changes) {
  history.replaceState(null, "", addressOf(changes));
  all("a[data-view]").forEach(pointLink);
}

function rememberAndRedraw(changes) {
  remember(changes);
  window.dispatchEvent(new Event("redraw"));
}

function firstShown() {
  const { estimator, horizon } = readSelection();
  return study.first_shown[`${estimator}|${horizon}`];
}

const shownModels = () => inAddress().get("models")?.split(",").filter(Boolean) ?? firstShown();

function toggleModel(model) {
  const shown = new Set(shownModels());
  if (!shown.delete(model)) shown.add(model);
  rememberAndRedraw({ models: [...shown].join(",") });
}

/** The span of dates that all charts show. Times are text, and `to` covers the whole of its day or minute. */
function readSpan() {
  const given = inAddress();
  const [first, last] = [given.get("from"), given.get("to")];
  return { first, last, isChosen: Boolean(first || last), from: first ?? "", to: `${last ?? "9"}~` };
}

/** Why the chosen dates hold nothing to show. */
function emptySpanMessage() {
  const { first, last, from, to } = readSpan();
  if (from > to) return `The first date, ${first}, is after the last, ${last}.`;
  return `There are too few forecasts from ${first ?? "the start"} to ${last ?? "the end"}.`;
}
