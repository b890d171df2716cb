"""The record of what was dropped, changed or found suspect in an asset's data."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from volgrid.core.errors import Notice

# These findings say what was read, and are no cause for doubt.
PARTS_OF_A_FILE = {"sheet": "Sheet", "unused": "Not used"}


@dataclass(frozen=True)
class Clue:
    """An unused column that explains the price's jumps at these `times`. `stop` says so, with the settings."""

    times: list[pd.Timestamp]
    stop: Notice


@dataclass(frozen=True)
class Currency:
    """What an unused `column` says that the prices are quoted in."""

    code: str
    column: str | int


@dataclass(frozen=True)
class Rescaling:
    """The `factors`, by the file's clock, that an asset's prices were multiplied by, and what called for them."""

    factors: pd.Series
    source: Literal["file", "splits", "roll"]


@dataclass
class DataCheck:
    """`found` holds each rule's findings, as times or descriptions. `stops` say why the asset must stop.

    `rescalings` are the adjustments that were made to the prices.
    """

    found: dict[str, list[object]] = field(default_factory=dict)
    stops: list[Notice] = field(default_factory=list)
    clues: list[Clue] = field(default_factory=list)
    currency: Currency | None = None
    rescalings: list[Rescaling] = field(default_factory=list)

    def copy(self) -> "DataCheck":
        found = {rule: list(own) for rule, own in self.found.items()}
        return replace(
            self, found=found, stops=list(self.stops), clues=list(self.clues), rescalings=list(self.rescalings)
        )

    def note(self, rule: str, where: Iterable[object]) -> None:
        """Add findings. A rule with none is recorded as passed."""
        self.found.setdefault(rule, []).extend(where)

    def stop(self, rule: str, dates: Iterable[pd.Timestamp], text: str, advice: str) -> None:
        """The asset cannot be used. The check goes on, so that every cause is named at once."""
        self.stops.append(Notice(rule, text, advice, tuple(dates)))

    @property
    def counts(self) -> dict[str, int]:
        return {rule: len(findings) for rule, findings in self.found.items() if rule not in PARTS_OF_A_FILE}

    @property
    def parts_read(self) -> str:
        """Sentences on the sheet that was read and on what was not used, or nothing."""
        named = {label: self.found.get(rule, []) for rule, label in PARTS_OF_A_FILE.items()}
        return " ".join(f"{label}: {', '.join(map(str, names))}." for label, names in named.items() if names)
