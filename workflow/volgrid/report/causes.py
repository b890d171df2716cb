"""Groups many assets' warnings by their cause, so that a reader gets one line for each cause, the most severe first.

A warning is a `Notice`, a message for the user, and its cause is the notice's `kind`. The terminal and the report page
both print the grouped lines.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

from volgrid.core.errors import (
    DOWNLOAD_FAILED,
    ERROR,
    HOLDINGS_HAVE_WARNINGS,
    PRICES_OUT_OF_DATE,
    PROVISIONAL,
    UNSUITABLE,
    Notice,
)
from volgrid.core.wording import join_names

# The title that a reader sees for each kind of notice, the most severe first.
CAUSE_TITLES = {
    PROVISIONAL: "Doubtful newest price",
    DOWNLOAD_FAILED: "Download failed",
    PRICES_OUT_OF_DATE: "Prices out of date",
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
# Each of these kinds covers unrelated problems, so two such notices share a cause only if their text is the same.
CATCH_ALL_KINDS = ("holdings", ERROR, UNSUITABLE)
# A line names this many assets and counts the rest, which keeps it short in a study of hundreds.
MAX_NAMED_ASSETS = 3


@dataclass(frozen=True)
class Cause:
    """One kind of warning, with the assets that have it.

    `notice` is that of the first asset. Unless `is_same_for_all`, the other assets' notices differ from it in details
    such as dates.
    """

    notice: Notice
    assets: list[str]
    is_same_for_all: bool

    @property
    def title(self) -> str:
        return cause_title(self.notice.kind)

    def line(self, label: Callable[[str], str] = str) -> str:
        """Return the warning as one line of text. `label` gives the name that a reader sees for an asset."""
        first, *others = map(label, self.assets)
        if self.is_same_for_all:
            return f"{join_names([first, *others], MAX_NAMED_ASSETS)}: {self.notice}"
        return f"{first}: {self.notice} Likewise for {join_names(others, MAX_NAMED_ASSETS)}."


def cause_title(kind: str) -> str:
    return CAUSE_TITLES.get(kind, kind.replace("_", " ").capitalize())


def severity_rank(kind: str) -> int:
    """Return a sort key that is 0 for the most severe kind of notice. Kinds without a title come last."""
    return list(CAUSE_TITLES).index(kind) if kind in CAUSE_TITLES else len(CAUSE_TITLES)


def group_by_cause(asset_notices: Iterable[tuple[str, Notice]]) -> list[Cause]:
    """Group pairs of an asset and a notice by cause, keeping each asset's first notice of each cause."""
    notices_by_cause: dict[tuple[str, str | None], dict[str, Notice]] = {}
    for asset, notice in asset_notices:
        # A portfolio's notice of this kind only points to the warnings of its holdings, which are listed anyway.
        if notice.kind != HOLDINGS_HAVE_WARNINGS:
            key = (notice.kind, notice.text if notice.kind in CATCH_ALL_KINDS else None)
            notices_by_cause.setdefault(key, {}).setdefault(asset, notice)
    causes = [
        Cause(
            notice=next(iter(notice_by_asset.values())),
            assets=list(notice_by_asset),
            is_same_for_all=len(set(map(str, notice_by_asset.values()))) == 1,
        )
        for notice_by_asset in notices_by_cause.values()
    ]
    return sorted(causes, key=lambda cause: severity_rank(cause.notice.kind))


def outlook_causes(warnings: pd.DataFrame, outlook: pd.DataFrame) -> list[Cause]:
    """Group the rows of the table `warnings` that concern the given rows of `outlook`, the latest forecasts."""
    rows = warnings.merge(outlook[["asset", "estimator", "model", "horizon", "level"]])
    return group_by_cause(zip(rows["asset"], rows["notice"], strict=True))
