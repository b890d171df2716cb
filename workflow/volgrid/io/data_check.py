"""The record of what was dropped, changed or suspect in one asset's data.

Reading a file starts a `DataCheck`, and the cleaning steps in `volgrid.data` add to it. `volgrid check`, the audit
table and the data warnings are all built from it. `data.rules` describes each rule that it can name.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from volgrid.core.errors import Notice

# These rules only say which parts of a file were read, and are no cause for a warning. Each has its label for users.
FILE_PART_LABELS = {"sheet": "Sheet", "unused": "Not used"}


@dataclass(frozen=True)
class SuspectedCorporateAction:
    """An unused column suggests that the price's jumps at these `times` are not returns.

    They may be splits, payouts, deposits, or changes of contract or currency. Cleaning refuses the asset with `notice`,
    unless its settings already account for those rows.
    """

    times: list[pd.Timestamp]
    notice: Notice


@dataclass(frozen=True)
class QuoteCurrency:
    """The `code` of the currency that the prices are quoted in, and the unused `column` that states it."""

    code: str
    column: str | int


@dataclass(frozen=True)
class Rescaling:
    """An adjustment of an asset's prices.

    `factors` are what the prices were multiplied by, indexed by the file's own times. `source` says what called for
    them: the file's adjusted or previous close, the setting `splits`, or a roll between futures contracts.
    """

    factors: pd.Series
    source: Literal["file", "splits", "roll"]


@dataclass
class DataCheck:
    """What reading and cleaning have learnt about one asset's data.

    Attributes
    ----------
    findings
        For each rule that was applied, the times or descriptions of what it flagged. An empty list means it passed.
    stops
        The reasons why the asset cannot be used. It is usable if there are none.
    suspected_actions
        The jumps in the price that a column which was not used, such as a split factor, accounts for.
    currency
        The currency of the prices, if the file states one.
    rescalings
        The adjustments that were applied to the prices, in order.
    """

    findings: dict[str, list[object]] = field(default_factory=dict)
    stops: list[Notice] = field(default_factory=list)
    suspected_actions: list[SuspectedCorporateAction] = field(default_factory=list)
    currency: QuoteCurrency | None = None
    rescalings: list[Rescaling] = field(default_factory=list)

    def copy(self) -> "DataCheck":
        """Return a check that can be added to without changing the original."""
        return replace(
            self,
            findings={rule: list(flagged) for rule, flagged in self.findings.items()},
            stops=list(self.stops),
            suspected_actions=list(self.suspected_actions),
            rescalings=list(self.rescalings),
        )

    def note(self, rule: str, where: Iterable[object]) -> None:
        """Record the times or descriptions that a rule flagged. A rule that flagged nothing is recorded as passed."""
        self.findings.setdefault(rule, []).extend(where)

    def stop(self, rule: str, dates: Iterable[pd.Timestamp], text: str, advice: str) -> None:
        """Record that the asset cannot be used. Nothing is raised, so that the user learns of every cause at once."""
        self.stops.append(Notice(rule, text, advice, tuple(dates)))

    @property
    def counts(self) -> dict[str, int]:
        """The number of findings of each rule that judges the data."""
        return {rule: len(flagged) for rule, flagged in self.findings.items() if rule not in FILE_PART_LABELS}

    @property
    def parts_read(self) -> str:
        """Sentences that name the sheet that was read and the parts that were not used, or an empty string."""
        return " ".join(
            f"{label}: {', '.join(map(str, self.findings[rule]))}."
            for rule, label in FILE_PART_LABELS.items()
            if self.findings.get(rule)
        )
