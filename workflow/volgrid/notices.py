"""What volgrid tells a user about an asset: a doubt, a repair, a stop or a failure."""

from dataclasses import dataclass
from datetime import datetime

# The kinds that code acts on. The data check's are in `data/rules.py`, and the outlook's in `run/rows.py`.
ERROR, OUT_OF_MEMORY, TOO_SHORT, UNSUITABLE = "error", "out_of_memory", "too_short", "unsuitable"


@dataclass(frozen=True)
class Notice:
    """`text` says what happened, on the `dates`, and `advice` what settles it."""

    kind: str
    text: str
    advice: str = ""
    dates: tuple[datetime, ...] = ()

    def __str__(self) -> str:
        if not self.advice:
            return self.text
        return f"{self.text}{'.' if self.advice[0].isupper() else ';'} {self.advice}"
