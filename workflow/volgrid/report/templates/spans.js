// The models' ranking over the span of dates that the charts show.

const spansOf = (selection) => payload(`spans-${selection.estimator}|${selection.horizon}`);

/** An asset's summed loss by model, and its number of targets, in the stretches that are `inside`. */
function totalsOf(asset, inside) {
  const rows = fromSteps(asset.places, 0).flatMap((place, row) => (inside[place] ? [row] : []));
  const base = asset.logs[study.benchmark];
  const loss = (model, row) => {
    const log = asset.logs[model][row] ?? NaN;
    return Math.exp((model === study.benchmark ? log : log + base[row]) / study.log_scale);
  };
  const sum = (valueOf) => rows.reduce((total, row) => total + valueOf(row), 0);
  const losses = new Map(Object.keys(asset.logs).map((model) => [model, sum((row) => loss(model, row))]));
  return { losses, n: sum((row) => asset.counts[row]) };
}

/** A model that lacks any forecast in the span has no ratio. */
function spanRows(totals, models) {
  return models.map((model) => {
    const ratios = totals.map(({ losses }) => losses.get(model) / losses.get(study.benchmark));
    const mean = Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
    const isCounted = totals.length > 1 && model !== study.benchmark && Number.isFinite(mean);
    const wins = isCounted ? `${ratios.filter((ratio) => ratio < 1).length} of ${ratios.length}` : null;
    return { model, loss_ratio: Number.isFinite(mean) ? mean : null, wins, n: Math.max(...totals.map((own) => own.n)) };
  });
}

async function spanContent(panel, selection) {
  const data = await spansOf(selection);
  if (!data.assets) return [];
  const own = new Map(Object.entries(data.assets));
  const assets = (panel.follows.includes("asset") ? [selection.asset] : data.ranked).flatMap((name) => own.get(name) ?? []);
  const models = panel.follows.includes("asset") ? Object.keys(assets[0]?.logs ?? {}) : data.models;
  return assets.length ? { ...data, assets, models, first: timesOf(data.first), last: timesOf(data.last) } : [];
}

function drawSpan(box, panel, selection, data) {
  function draw() {
    const { from, to, isChosen } = readSpan();
    const inside = data.first.map((first, i) => `${first}~` >= from && data.last[i] <= to);
    const present = data.assets.map((asset) => totalsOf(asset, inside)).filter((own) => own.n > 0);
    const usual = present.map((own) => own.n).sort((a, b) => a - b)[present.length >> 1];
    const totals = present.filter((own) => own.n >= study.short_share * usual);
    box.replaceChildren();
    if (!isChosen) return add(box, "p", "No dates are chosen.", "note");
    if (!totals.length) return add(box, "p", emptySpanMessage(), "warning");
    const places = data.assets.flatMap((asset) => fromSteps(asset.places, 0).filter((place) => inside[place]));
    const [first, last] = [Math.min, Math.max].map((pick) => places.reduce((a, b) => pick(a, b)));
    const dates = { first: data.first[first], last: data.last[last] };
    const whole = data.stretch === "day" ? "" : ` To keep this page small, the dates are rounded inwards by up to a ${data.stretch}.`;
    add(box, "p", `From ${dates.first} to ${dates.last}.${whole}`, "dates");
    drawTable(box, panel, selection, spanRows(totals, data.models).map((row) => ({ ...row, ...dates })));
  }
  draw();
  return draw;
}
