"""What a view is made of."""

from dataclasses import dataclass
from typing import Literal

Axes = tuple[Literal["asset", "estimator", "horizon"], ...]
SLICE: Axes = ("asset", "estimator", "horizon")
SERIES: Axes = ("asset", "estimator")
ASSET: Axes = ("asset",)
RANKING: Axes = ("estimator", "horizon")
ESTIMATOR: Axes = ("estimator",)
STUDY: Axes = ()


@dataclass(frozen=True)
class Panel:
    """`source` names a table, a chart of charts.py or a macro of texts.html. `follows` is its part of the selection.

    A table shows `columns`, or else all, and `rows` rows at first, of those in which the column `only` is true.
    With nothing to show, a panel says `empty`, or is hidden if that is blank. `aside` is added to its scope.
    """

    kind: Literal["text", "table", "pairs", "regimes", "intervals", "lines"]
    source: str
    follows: Axes
    title: str
    caption: str = ""
    columns: tuple[str, ...] = ()
    sort: str = ""
    rows: int = 25
    only: str = ""
    searchable: bool = False
    unit: str = ""
    empty: str = ""
    aside: str = ""
    is_known: bool = True


@dataclass(frozen=True)
class View:
    name: str
    label: str
    panels: list[Panel]

    @property
    def is_about_an_asset(self) -> bool:
        return any("asset" in panel.follows for panel in self.panels)
