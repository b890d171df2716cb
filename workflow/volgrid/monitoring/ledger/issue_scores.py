"""Issued forecasts against what followed. One issue is in memory at a time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.qlike import STAND_IN_SHARE, qlike
from volgrid.monitoring.ledger.issues import SERIES
from volgrid.monitoring.ledger.old_issues import OldIssues
from volgrid.monitoring.ledger.snapshots import SUBJECT_COLUMNS, PositionSnapshot, StudyPrices
from volgrid.run.study_run import Run

# How the columns of two issues' scores are joined.
TOTALS = {
    **dict.fromkeys(("issued", "n", "unscored", "loss", "intervals", "held", "limits", "violations"), "sum"),
    "first": "min",
    "last": "max",
    "note": "last",
}
COLUMNS = [
    *("asset", "estimator", "model", "horizon", "level", "issued", "n", "first", "last", "qlike", "interval_held"),
    *("violations", "violation_rate", "symbol", "note", "unscored"),
]
ROUNDING = 1e-12
ACROSS_A_GAP = "a return across a gap in the prices is not scored"


def score_issues(run: Run, issues: Iterable[pd.DataFrame]) -> pd.DataFrame | None:
    """A row for each series. An issue counts if its origin is later than any before it, so a revision does not."""
    market, totals = StudyPrices(run.data), None
    old = OldIssues(run, market)
    for issue in issues:
        scores = _scores(issue, market, old)
        if totals is not None:
            counted = scores[SERIES].merge(totals[[*SERIES, "last"]], how="left")["last"]
            scores = pd.concat([totals, scores[~(scores["first"] <= counted)]])
        totals = scores.groupby(SERIES, sort=False, as_index=False).agg(TOTALS)
    if totals is None:
        return None
    return totals.assign(
        qlike=totals["loss"] / totals["n"],
        interval_held=totals["held"] / totals["intervals"],
        violation_rate=totals["violations"] / totals["limits"],
        note=totals["note"].astype("str").fillna(""),
    )[COLUMNS]


def _scores(issue: pd.DataFrame, market: StudyPrices, old: OldIssues) -> pd.DataFrame:
    horizons = issue["horizon"].to_numpy()
    returns, squares, typical = np.full((3, len(issue)), np.nan)
    notes = np.full(len(issue), None)
    subjects = {name: issue[name].to_numpy() for name in SUBJECT_COLUMNS if name in issue}
    for (_, origin), rows in sorted(issue.groupby(["asset", "origin"]).indices.items(), key=lambda item: item[1][0]):
        try:
            if subject := PositionSnapshot.of_row({name: values[rows[0]] for name, values in subjects.items()}):
                position = market.find(subject, pd.Timestamp(origin))
            else:
                position = old.find(issue.iloc[rows])
        except VolgridError as error:
            notes[rows] = str(error)
            continue
        steps, since = horizons[rows] - 1, position.returns_since(horizons[rows].max())
        returns[rows], squares[rows] = since[steps], np.cumsum(np.diff(since, prepend=0) ** 2)[steps]
        typical[rows] = np.mean(np.square(list(position.recent_returns().values())))
        has_passed = position.row + horizons[rows] < len(position.prices.times)
        notes[rows[has_passed & np.isnan(returns[rows])]] = ACROSS_A_GAP
    per_year, known = issue["periods_per_year"].to_numpy(dtype=float), np.isfinite(returns)
    # The issued volatility allows for autocorrelation, which squared returns do not show.
    ratios = issue["variance_ratio"].fillna(1.0).to_numpy() if "variance_ratio" in issue else 1.0
    realized = squares / horizons * per_year * ratios
    with np.errstate(divide="ignore", invalid="ignore"):  # A perfect hedge has no volatility.
        loss = qlike(realized, issue["volatility"].to_numpy() ** 2, STAND_IN_SHARE * typical * per_year)
    return issue[SERIES].assign(
        issued=1,
        n=np.isfinite(loss),
        unscored=pd.notna(notes),
        loss=np.where(np.isfinite(loss), loss, 0.0),
        intervals=known & issue["low"].notna(),
        held=(issue["low"] <= np.sqrt(realized)) & (np.sqrt(realized) <= issue["high"]),
        limits=known & issue["var"].notna(),
        violations=returns < -issue["var"] - ROUNDING,
        first=issue["origin"],
        # A mistyped date in the future must not make every later issue look like a revision.
        last=issue["origin"].mask(pd.notna(notes) & (issue["origin"] > pd.Timestamp.now())),
        note=notes,
    )
