// Reads the result of a VaR or ES backtest, for the report page's tiles and tables.
//
// The tables hold a result only as the words that report/risk_verdict.py writes: "passed", "not tested", or
// "failed: " and a reason, with a remark in brackets if the full history differs from the test period.
// No other JavaScript module depends on that wording.

import { formatInteger } from "./formats.js";

/** @import { Row } from "./types.js" */

/** @param {string} result */
export function hasFailed(result) {
  return result.startsWith("failed");
}

/**
 * Describes the backtest of one measure in a row of the table `overview`.
 * @param {Row} row
 * @param {string} measure "var" or "es".
 */
export function describeBacktest(row, measure) {
  const result = row[`${measure}_result`];
  if (!result || result === "not tested") return "There are too few past forecasts for a backtest.";
  const outcome = `${hasFailed(result) ? "✗" : "✓"} Backtest ${result}.`;
  // The row's counts are of the test period, so they would not explain a result that mentions the full history.
  if (measure !== "var" || result.includes("full history")) return outcome;
  const [breaches, returns, expected] = [row.violations, row.n, row.n * row.level].map(formatInteger);
  return `${outcome} ${breaches} of the last ${returns} returns breached it; ${expected} were expected.`;
}
