// Turns the values of the report page's tables into text. page/headings.py names the format of each column.

import { upperMedian } from "./arrays.js";
import { labelOf, study } from "./study.js";

/** @import { Column } from "./types.js" */

/** A p-value under this is marked as significant. It is SIGNIFICANCE_LEVEL in evaluation/pair_tests.py. */
export const SIGNIFICANCE_LEVEL = 0.05;

/** A column without a fixed format shows this many significant digits of its median value. */
const MEDIAN_DIGITS = 4;
/** Such a column shows at least this many significant digits of its smallest value. */
const SMALLEST_DIGITS = 2;
/** If that needs more decimals than this, the column would be too wide, and each number is formatted alone. */
const MAX_SHARED_DECIMALS = 4;
/** A number outside these sizes would be too long without a power of ten. */
const MIN_PLAIN_SIZE = 1e-6;
const MAX_PLAIN_SIZE = 1e12;
/** A column of money drops its decimals if any amount reaches this. */
const WHOLE_MONEY_FROM = 100;

/**
 * Returns a function that prints a number with so many decimals, and with commas between thousands.
 * @param {number} decimals
 * @returns {(value: number) => string}
 */
function fixedFormat(decimals) {
  return new Intl.NumberFormat("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals }).format;
}

/**
 * Returns a function that prints a fraction as a percentage with so many decimals.
 * @param {number} decimals
 * @returns {(fraction: number) => string}
 */
export function percentFormat(decimals) {
  const format = fixedFormat(decimals);
  return (fraction) => `${format(100 * fraction)}%`;
}

export const formatInteger = fixedFormat(0);

/** @param {number} value */
export function formatPValue(value) {
  return value < 0.001 ? "<0.001" : value.toFixed(3);
}

const formatSignificantDigits = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: MEDIAN_DIGITS,
  maximumSignificantDigits: MEDIAN_DIGITS,
}).format;

/**
 * Prints a number without regard to the rest of its column.
 * @param {number} value
 */
function formatAlone(value) {
  const size = Math.abs(value);
  if (size === 0) return formatInteger(value);
  if (size < MIN_PLAIN_SIZE || size >= MAX_PLAIN_SIZE) return value.toExponential(MEDIAN_DIGITS - 1);
  return size < 10 ** (MEDIAN_DIGITS - 1) ? formatSignificantDigits(value) : formatInteger(value);
}

/**
 * @param {number} size A positive number.
 * @param {number} significantDigits
 */
function decimalsNeeded(size, significantDigits) {
  return significantDigits - 1 - Math.floor(Math.log10(size));
}

/**
 * Chooses one number of decimals for a whole column, so that its numbers line up, if their sizes allow that.
 * @param {number[]} values
 */
function formatFittedTo(values) {
  const sizes = values.filter(Boolean).map(Math.abs);
  sizes.sort((a, b) => a - b);
  if (sizes.some((size) => size >= MAX_PLAIN_SIZE)) return formatAlone;
  if (sizes.every(Number.isInteger)) return formatInteger;
  const decimals = Math.max(
    0,
    decimalsNeeded(upperMedian(sizes), MEDIAN_DIGITS),
    decimalsNeeded(sizes[0], SMALLEST_DIGITS),
  );
  return decimals > MAX_SHARED_DECIMALS ? formatAlone : fixedFormat(decimals);
}

/** @type {Record<string, (value: number) => string>} */
const NUMBER_FORMATS = {
  count: formatInteger,
  ratio: fixedFormat(3),
  statistic: fixedFormat(2),
  p: formatPValue,
  backtest: formatPValue,
  percent: percentFormat(1),
  fine_percent: percentFormat(2),
  // A VaR level has only the decimals that it needs, as in 1% and 2.5%.
  level: (fraction) => `${Number((100 * fraction).toFixed(4))}%`,
};

/**
 * @param {"asset" | "model"} kind
 * @param {string} names Names separated by spaces.
 */
function listLabels(kind, names) {
  const labels = names.split(" ").map((name) => labelOf(kind, name));
  return labels.join(", ");
}

/** @type {Record<string, (value: string) => string>} */
const TEXT_FORMATS = {
  text: String,
  result: String,
  flag: (value) => (value ? "yes" : "no"),
  asset: (name) => labelOf("asset", name),
  model: (name) => labelOf("model", name),
  estimator: (name) => labelOf("estimator", name),
  horizon: (name) => labelOf("horizon", name),
  assets: (names) => listLabels("asset", names),
  models: (names) => listLabels("model", names),
  versus: (outcome) => study.versus_benchmark[outcome],
};

/**
 * Says whether a column is shown as plain numbers, which are aligned to the right.
 * @param {Column} column
 */
export function isNumeric(column) {
  return !(column.format in TEXT_FORMATS);
}

/**
 * Returns the function that prints each value of a column. It prints a blank as "".
 * @param {string} format
 * @param {any[]} values All of the column's values, from which "money" and "number" choose their decimals.
 * @returns {(value: any) => string}
 */
export function columnFormatter(format, values) {
  /** @type {(value: any) => string} */
  let toText;
  if (format === "money") toText = fixedFormat(values.some((value) => Math.abs(value) >= WHOLE_MONEY_FROM) ? 0 : 2);
  else if (format === "number") toText = formatFittedTo(values);
  else toText = NUMBER_FORMATS[format] ?? TEXT_FORMATS[format];
  return (value) => (value === null ? "" : toText(value));
}
