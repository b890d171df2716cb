"""Warnings grouped by their cause, the gravest first."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

from volgrid.core.errors import HELD_WARNINGS, PROVISIONAL, Notice
from volgrid.core.wording import listing

# What a reader sees for each kind of notice, the gravest first. Any other kind comes after these.
CAUSES = {
    PROVISIONAL: "Doubtful newest price",
    "stale": "Download failed",
    "stopped": "Prices out of date",
    "no_trading": "Trading has stopped",
    "no_price": "Missing price",
    "extreme": "Extreme forecast",
    "jump": "Recent jump",
    "unproven_move": "Unconfirmed jump",
    "failed_fit": "Failed refit",
    "ruin": "Risk above the capital",
    "non_positive": "Price at or below zero",
    "long_gaps": "Gap in the prices",
    "bad_high_low": "Bad high or low",
    "bad_open": "Bad opening price",
    "unrecorded_range": "Missing high and low",
    **dict.fromkeys(("stale_open", "open_is_close"), "Copied opening prices"),
    "late_predictors": "Predictor out of date",
    "borrowed": "Short history",
    "no_var": "Too few data for a VaR",
    "no_interval": "Too few data for a range",
    "calendar_ended": "Event dates have ended",
    "event": "Scheduled event",
    "holdings": "Note on the holdings",
    "rolling": "Rolling estimator",
}
# The notices of these kinds say unrelated things, so only those with the same text are alike.
MIXED_KINDS = ("holdings", "error", "unsuitable")
# A line names this many assets, and counts the rest.
NAMED_ASSETS = 3


@dataclass(frozen=True)
class Cause:
    """The `assets` that have one kind of warning. `notice` is the first one's, and the others' may differ in detail."""

    notice: Notice
    assets: list[str]
    is_same_for_all: bool

    @property
    def title(self) -> str:
        return title_of(self.notice.kind)

    def line(self, label: Callable[[str], str] = str) -> str:
        first, *others = map(label, self.assets)
        if self.is_same_for_all:
            return f"{listing([first, *others], NAMED_ASSETS)}: {self.notice}"
        return f"{first}: {self.notice} Likewise for {listing(others, NAMED_ASSETS)}."


def title_of(kind: str) -> str:
    return CAUSES.get(kind, kind.replace("_", " ").capitalize())


def gravity(kind: str) -> int:
    """Lower is graver."""
    return list(CAUSES).index(kind) if kind in CAUSES else len(CAUSES)


def by_cause(notices: Iterable[tuple[str, Notice]]) -> list[Cause]:
    """From pairs of an asset and its notice. A portfolio's pointer to its holdings' warnings is no cause of its own."""
    groups: dict[tuple[str, str], dict[str, Notice]] = {}
    for asset, notice in notices:
        if notice.kind != HELD_WARNINGS:
            groups.setdefault((notice.kind, notice.text if notice.kind in MIXED_KINDS else ""), {}).setdefault(
                asset, notice
            )
    causes = [
        Cause(next(iter(group.values())), list(group), len(set(map(str, group.values()))) == 1)
        for group in groups.values()
    ]
    return sorted(causes, key=lambda cause: gravity(cause.notice.kind))


def outlook_causes(warnings: pd.DataFrame, outlook: pd.DataFrame) -> list[Cause]:
    """Of these rows of the outlook, from the table `warnings`."""
    rows = warnings.merge(outlook[["asset", "estimator", "model", "horizon", "level"]])
    return by_cause(zip(rows["asset"], rows["notice"], strict=True))
