// One format for all the numbers of a column.

const fixed = (decimals) =>
  new Intl.NumberFormat("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals }).format;
const pValue = (value) => (value < 0.001 ? "<0.001" : value.toFixed(3));
const percent = (decimals, format = fixed(decimals)) => (value) => `${format(100 * value)}%`;
const NUMBER_FORMATS = {
  count: fixed(0),
  ratio: fixed(3),
  statistic: fixed(2),
  p: pValue,
  backtest: pValue,
  percent: percent(1),
  fine_percent: percent(2),
  level: (value) => `${+(100 * value).toFixed(4)}%`,
};
const isNumeric = (column) => ["number", "money"].includes(column.format) || column.format in NUMBER_FORMATS;

const fourDigits = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 4, maximumSignificantDigits: 4 }).format;

/** Powers of ten only for a number that would be too long without. */
function ownFormat(value) {
  const size = Math.abs(value);
  if (size && (size < 1e-6 || size >= 1e12)) return value.toExponential(3);
  return size && size < 1000 ? fourDigits(value) : fixed(0)(value);
}

/** Four digits for the middle value and two for the smallest. Where that is too long, each has its own four. */
function fittingFormat(values) {
  const sizes = values.filter(Boolean).map(Math.abs).sort((a, b) => a - b);
  if (sizes.at(-1) >= 1e12) return ownFormat;
  if (sizes.every(Number.isInteger)) return fixed(0);
  const needed = (size, digits) => digits - 1 - Math.floor(Math.log10(size));
  const decimals = Math.max(0, needed(sizes[sizes.length >> 1], 4), needed(sizes[0], 2));
  return decimals > 4 ? ownFormat : fixed(decimals);
}

function formatter(column, values) {
  const spell =
    {
      ...NUMBER_FORMATS,
      money: fixed(values.some((value) => Math.abs(value) >= 100) ? 0 : 2),
      flag: (value) => (value ? "yes" : "no"),
      asset: (name) => label("asset", name),
      model: (name) => label("model", name),
      models: (names) => names.split(" ").map((name) => label("model", name)).join(", "),
      estimator: (name) => label("estimator", name),
      horizon: (name) => label("horizon", name),
      assets: (names) => names.split(" ").map((name) => label("asset", name)).join(", "),
      versus: (outcome) => study.versus_benchmark[outcome],
      result: String,
      text: String,
    }[column.format] ?? fittingFormat(values);
  return (value) => (value === null ? "" : spell(value));
}
