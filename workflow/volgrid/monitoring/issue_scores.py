"""Score the ledger's forecasts against the returns that followed, for the table `ledger` of `volgrid run`.

Each forecast is scored on the positions that it was issued for, held without trading. The scores are the QLIKE loss of
its volatility, whether its interval held the realized volatility, and whether the loss exceeded its VaR.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.qlike import STAND_IN_SHARE, qlike
from volgrid.monitoring.ledger.issues import SERIES_KEYS
from volgrid.monitoring.ledger.snapshots import SNAPSHOT_COLUMNS, PositionSnapshot, StudyPrices
from volgrid.results.migrations import Format1Matcher
from volgrid.run.study_run import Run

# How each column of the running totals takes in one more issue.
AGGREGATIONS = {
    **dict.fromkeys(("issued", "n", "unscored", "loss", "intervals", "intervals_held", "vars", "violations"), "sum"),
    "first": "min",
    "last": "max",
    "note": "last",
}
LEDGER_SCORE_COLUMNS = [
    *("asset", "estimator", "model", "horizon", "level", "issued", "n", "first", "last", "qlike", "interval_held"),
    *("violations", "violation_rate", "symbol", "note", "unscored"),
]
# A loss must exceed the VaR by this log return, so that rounding alone violates no perfect hedge's VaR of zero.
VIOLATION_MARGIN = 1e-12
ACROSS_A_GAP = "a return across a gap in the prices is not scored"


def score_issues(run: Run, issues: Iterable[pd.DataFrame]) -> pd.DataFrame | None:
    """Give a row of scores for each series of forecasts, or None for an empty ledger.

    The issues come oldest first, and only running totals are kept. Of several from one origin, the first counts.
    """
    prices = StudyPrices(run.data)
    format_1 = Format1Matcher(run, prices)
    totals = None
    for issue in issues:
        scores = _score_issue(issue, prices, format_1)
        if totals is not None:
            last_counted_origin = scores[SERIES_KEYS].merge(totals[[*SERIES_KEYS, "last"]], how="left")["last"]
            scores = pd.concat([totals, scores[~(scores["first"] <= last_counted_origin)]])
        totals = scores.groupby(SERIES_KEYS, sort=False, as_index=False).agg(AGGREGATIONS)
    if totals is None:
        return None
    return totals.assign(
        qlike=totals["loss"] / totals["n"],
        interval_held=totals["intervals_held"] / totals["intervals"],
        violation_rate=totals["violations"] / totals["vars"],
        note=totals["note"].astype("str").fillna(""),
    )[LEDGER_SCORE_COLUMNS]


def _score_issue(issue: pd.DataFrame, prices: StudyPrices, format_1: Format1Matcher) -> pd.DataFrame:
    """Give each row's contribution to the running totals. Its `note` says why it cannot be scored."""
    horizons = issue["horizon"].to_numpy()
    # By row: the log return over its horizon, the sum of the squared returns in it, and their usual size before it.
    returns, summed_squares, typical_square = np.full((3, len(issue)), np.nan)
    notes = np.full(len(issue), None)
    snapshot_columns = {name: issue[name].to_numpy() for name in SNAPSHOT_COLUMNS if name in issue}
    # The issue's own order has assets before portfolios, as format 1 needs.
    for (_, origin), rows in sorted(issue.groupby(["asset", "origin"]).indices.items(), key=lambda group: group[1][0]):
        try:
            snapshot = PositionSnapshot.from_row({name: values[rows[0]] for name, values in snapshot_columns.items()})
            position = prices.match(snapshot, pd.Timestamp(origin)) if snapshot else format_1.match(issue.iloc[rows])
        except VolgridError as error:
            notes[rows] = str(error)
            continue
        cumulative = position.cumulative_returns(horizons[rows].max())
        returns[rows] = cumulative[horizons[rows] - 1]
        summed_squares[rows] = np.cumsum(np.diff(cumulative, prepend=0) ** 2)[horizons[rows] - 1]
        typical_square[rows] = np.mean(np.square(list(position.recent_returns().values())))
        has_passed = position.origin_row + horizons[rows] < len(position.prices.times)
        notes[rows[has_passed & np.isnan(returns[rows])]] = ACROSS_A_GAP
    periods_per_year = issue["periods_per_year"].to_numpy(dtype=float)
    # The issued volatility allows for autocorrelation, which squared returns do not show.
    variance_ratios = issue["variance_ratio"].fillna(1.0).to_numpy() if "variance_ratio" in issue else 1.0
    realized_variance = summed_squares / horizons * periods_per_year * variance_ratios  # Annualised.
    stand_in_for_zero = STAND_IN_SHARE * typical_square * periods_per_year
    with np.errstate(divide="ignore", invalid="ignore"):  # A perfect hedge has no volatility.
        loss = qlike(realized_variance, issue["volatility"].to_numpy() ** 2, stand_in_for_zero)
    return issue[SERIES_KEYS].assign(
        issued=1,
        n=np.isfinite(loss),
        unscored=pd.notna(notes),
        loss=np.where(np.isfinite(loss), loss, 0.0),
        intervals=np.isfinite(returns) & issue["low"].notna(),
        intervals_held=(issue["low"] <= np.sqrt(realized_variance)) & (np.sqrt(realized_variance) <= issue["high"]),
        vars=np.isfinite(returns) & issue["var"].notna(),
        violations=returns < -issue["var"] - VIOLATION_MARGIN,
        first=issue["origin"],
        # A mistyped date in the future must not make every later issue look like a revision.
        last=issue["origin"].mask(pd.notna(notes) & (issue["origin"] > pd.Timestamp.now())),
        note=notes,
    )
