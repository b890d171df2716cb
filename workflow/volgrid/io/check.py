"""The record of what was dropped, changed or found suspect in an asset's data."""

from collections.abc import Iterable
from dataclasses import dataclass, field

READING_RULES = {
    "text_rows": "A row with no date and no price, such as a title, or a total below the data. Dropped.",
    "duplicates": "The same time with the same values. Merged.",
    "inferred_columns": "A column of unknown name whose numbers show it to be the open, high or low. Read as that.",
    "quote_midpoints": "A negative price in CRSP's `PRC`, which marks a quote's midpoint. Its sign is dropped.",
    "evening_stamps": "A daily bar stamped on the evening before its day. Moved to that day.",
}


@dataclass
class DataCheck:
    """`found` holds each rule's findings, as times or descriptions. `blockers` say why the asset must stop."""

    found: dict[str, list[object]] = field(default_factory=dict)
    blockers: list[str] = field(default_factory=list)

    def note(self, rule: str, where: Iterable[object]) -> None:
        """Add findings. A rule with none is recorded as passed."""
        self.found.setdefault(rule, []).extend(where)

    @property
    def counts(self) -> dict[str, int]:
        return {rule: len(findings) for rule, findings in self.found.items()}
