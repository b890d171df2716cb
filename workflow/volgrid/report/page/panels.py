"""Defines the two units of the report page's layout: a view, which is one tab, and a panel, which is one block in it.

The modules named `*_panels` list each view's panels, and `views` puts them together. The page's JavaScript reads a
panel as JSON, so its fields must match the `Panel` of `templates/types.d.ts`.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

# The reader selects an asset (or a portfolio), an estimator and a horizon at the top of the page. A scope is the part
# of that selection on which a panel depends. A panel with "portfolio" is shown only while a portfolio is selected.
Scope = tuple[Literal["asset", "portfolio", "estimator", "horizon"], ...]
WHOLE_STUDY: Scope = ()
PER_ESTIMATOR: Scope = ("estimator",)
PER_ESTIMATOR_HORIZON: Scope = ("estimator", "horizon")
PER_ASSET: Scope = ("asset",)
PER_ASSET_ESTIMATOR: Scope = ("asset", "estimator")
PER_ASSET_ESTIMATOR_HORIZON: Scope = ("asset", "estimator", "horizon")
PER_PORTFOLIO: Scope = ("portfolio",)
PER_PORTFOLIO_ESTIMATOR: Scope = ("portfolio", "estimator")
PER_PORTFOLIO_ESTIMATOR_HORIZON: Scope = ("portfolio", "estimator", "horizon")

# The `label_suffix` of a panel that shows every horizon, whichever is selected.
ALL_HORIZONS = " · all horizons"


@dataclass(frozen=True)
class PagePanel:
    """A heading with a table, a chart or some text under it.

    Attributes
    ----------
    kind
        How it is drawn: as sentences (`text`), as figures in large type (`tiles`), as a `table`, as a ranking between
        two dates (`span`), as a grid of models against models (`pairs`) or against `regimes`, as a chart of loss
        ratios with their `intervals`, or as a chart of `lines`.
    source
        What it shows: a macro of `templates/texts.html` for `text`, a chart of `charts` or `date_ranking` for `lines`,
        and otherwise a table of `page_tables`.
    filtered_by
        The parts of the reader's selection that filter the panel's content.
    columns
        The columns of a table that are shown. By default all are.
    sort
        The column by which a table is sorted at first. A minus sign before its name puts the highest value first.
    initial_rows
        The number of rows that are shown until the reader asks for more.
    filter_column
        A column of flags. If it is given, only the flagged rows are shown.
    searchable
        Whether a table has a search field even if it is short.
    axis_title
        The title of a line chart's vertical axis.
    empty_message
        What the panel says when it has nothing to show. Without a message, such a panel is hidden.
    label_suffix
        Text, with its own separator, to append to the label beside the heading, such as "SPY · close".
    bar_column
        A column of a table that is also drawn as horizontal bars.
    compact
        Whether this is a small version for the Summary tab, without buttons or notes.
    is_listed
        False for a table that no view lists by name, whose columns may not mean what `headings` says of their names.
    """

    kind: Literal["text", "tiles", "table", "span", "pairs", "regimes", "intervals", "lines"]
    source: str
    filtered_by: Scope
    title: str
    _: KW_ONLY
    caption: str = ""
    columns: tuple[str, ...] = ()
    sort: str = ""
    initial_rows: int = 25
    filter_column: str = ""
    searchable: bool = False
    axis_title: str = ""
    empty_message: str = ""
    label_suffix: str = ""
    bar_column: str = ""
    compact: bool = False
    is_listed: bool = True

    @property
    def is_about_an_asset(self) -> bool:
        return "asset" in self.filtered_by or "portfolio" in self.filtered_by


@dataclass(frozen=True)
class PageView:
    """A tab of the page. `name` stands in the page's address, and the reader sees it capitalised."""

    name: str
    panels: list[PagePanel]

    @property
    def label(self) -> str:
        return self.name.capitalize()

    @property
    def panels_by_key(self) -> dict[str, PagePanel]:
        """The panels by the key that identifies them in the page and its address, such as "risk-2"."""
        return {f"{self.name}-{index}": panel for index, panel in enumerate(self.panels)}

    @property
    def is_about_an_asset(self) -> bool:
        return any(panel.is_about_an_asset for panel in self.panels)
