// The selection lives in the address alone, so Back, a reload and a shared link all restore it.

const AXES = ["asset", "estimator", "horizon"];

function readSelection() {
  const given = new URLSearchParams(location.hash.slice(1));
  const first = (axis) => study[axis].find((choice) => choice.is_compared ?? true);
  const known = (axis) => (entry(axis, given.get(axis)) ?? first(axis)).name;
  const selection = Object.fromEntries(["view", ...AXES].map((axis) => [axis, known(axis)]));
  return given.has("models") ? { ...selection, models: given.get("models") } : selection;
}

/** The parts of the address that name something which this study does not have. */
function unknownInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const unknown = AXES.filter((axis) => given.has(axis) && !entry(axis, given.get(axis)));
  return unknown.map((axis) => `${axis} “${given.get(axis)}”`);
}

const addressOf = (changes) => `#${new URLSearchParams({ ...readSelection(), ...changes })}`;

function shownModels() {
  const { models, estimator, horizon } = readSelection();
  return models?.split(",").filter(Boolean) ?? study.first_shown[`${estimator}|${horizon}`];
}

function toggleModel(model) {
  const shown = new Set(shownModels());
  if (!shown.delete(model)) shown.add(model);
  history.replaceState(null, "", addressOf({ models: [...shown].join(",") }));
  window.dispatchEvent(new Event("modelschange"));
}
