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
const isNumeric = (column) => column.format === "number" || column.format in NUMBER_FORMATS;

/** Four digits for the middle value and two for the smallest, or powers of ten where that would be too long. */
function fittingFormat(values) {
  const sizes = values.filter(Boolean).map(Math.abs).sort((a, b) => a - b);
  if (sizes.every(Number.isInteger) && !(sizes.at(-1) >= 1e9)) return fixed(0);
  const needed = (size, digits) => digits - 1 - Math.floor(Math.log10(size));
  const decimals = Math.max(0, needed(sizes[sizes.length >> 1], 4), needed(sizes[0], 2));
  return decimals > 5 || sizes.at(-1) >= 1e9 ? (value) => value.toExponential(3) : fixed(decimals);
}

function formatter(column, values) {
  const spell =
    {
      ...NUMBER_FORMATS,
      flag: (value) => (value ? "yes" : "no"),
      asset: (name) => label("asset", name),
      model: (name) => label("model", name),
      models: (names) => names.split(" ").map((name) => label("model", name)).join(", "),
      estimator: (name) => label("estimator", name),
      horizon: (name) => label("horizon", name),
      text: String,
    }[column.format] ?? fittingFormat(values);
  return (value) => (value === null ? "" : spell(value));
}
