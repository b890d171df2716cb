"""The record of what was dropped, changed or found suspect in an asset's data."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import pandas as pd

# These say what was read, and are no cause for doubt.
PARTS_OF_A_FILE = {
    "sheet": "The sheet of a workbook, or the file inside a zip, that was read.",
    "unused": "A column or sheet that was not used.",
}
READING_RULES = PARTS_OF_A_FILE | {
    "text_rows": "A row with no date and no price, such as a title, or a total below the data. Dropped.",
    "duplicates": "The same time with the same values. Merged.",
    "inferred_columns": "A column of unknown name whose cells show it to be the symbol, open, high or low. Read so.",
    "quote_midpoints": "A negative price in CRSP's `PRC`, which marks a quote's midpoint. Its sign is dropped.",
    "evening_stamps": "A daily bar stamped on the evening before its day, or in the night after. Moved to that day.",
    "night_dates": "A night session stamped with the date of its trading day. Moved to the evening before that day.",
}


@dataclass(frozen=True)
class Clue:
    """An unused column that explains the price's jumps at these `times`. `advice` says so, with the settings."""

    times: list[pd.Timestamp]
    advice: str


@dataclass(frozen=True)
class Currency:
    """What an unused `column` says that the prices are quoted in."""

    code: str
    column: str | int


@dataclass
class DataCheck:
    """`found` holds each rule's findings, as times or descriptions. `blockers` say why the asset must stop."""

    found: dict[str, list[object]] = field(default_factory=dict)
    blockers: list[str] = field(default_factory=list)
    clues: list[Clue] = field(default_factory=list)
    currency: Currency | None = None

    def copy(self) -> "DataCheck":
        found = {rule: list(own) for rule, own in self.found.items()}
        return replace(self, found=found, blockers=list(self.blockers), clues=list(self.clues))

    def note(self, rule: str, where: Iterable[object]) -> None:
        """Add findings. A rule with none is recorded as passed."""
        self.found.setdefault(rule, []).extend(where)

    @property
    def counts(self) -> dict[str, int]:
        return {rule: len(findings) for rule, findings in self.found.items() if rule not in PARTS_OF_A_FILE}

    @property
    def parts_read(self) -> str:
        """Sentences on the sheet that was read and on what was not used, or nothing."""
        labels = {"sheet": "Sheet", "unused": "Not used"}
        named = {label: self.found.get(rule, []) for rule, label in labels.items()}
        return " ".join(f"{label}: {', '.join(map(str, names))}." for label, names in named.items() if names)
