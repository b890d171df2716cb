// Small functions on arrays, for the report page's tables and charts.

/**
 * Returns each value once, in the order of first appearance.
 * @template T
 * @param {T[]} values
 */
export function unique(values) {
  return [...new Set(values)];
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * Returns the middle value, or the higher of the two middle ones.
 * @param {number[]} values
 */
export function upperMedian(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

/**
 * Returns the lowest and the highest value, or [0, 0] for none. `Math.min(...values)` would fail on a long array.
 * @param {number[]} values
 */
export function extent(values) {
  const start = values[0] ?? 0;
  return [values.reduce((a, b) => Math.min(a, b), start), values.reduce((a, b) => Math.max(a, b), start)];
}

/**
 * Returns the value, or the nearer bound if it lies outside them.
 * @param {number} value
 * @param {number} lowest
 * @param {number} highest
 */
export function clamp(value, lowest, highest) {
  return Math.max(lowest, Math.min(highest, value));
}
