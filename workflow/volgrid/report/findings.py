"""`Findings` holds a finished study's tables and settings, and is the one input of the figures, paper and page.

`results.scores` builds it. Its methods answer the questions that these outputs share: what a model or an asset is
called, which colour a model has, which assets are featured, and which rows of a table may be compared.
"""

import colorsys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from volgrid.core.times import DAILY_PERIODS_A_YEAR, show_time
from volgrid.core.wording import format_count, join_names
from volgrid.data.estimators import Estimator
from volgrid.data.facts import AssetFacts
from volgrid.engine.model_spec import ModelSpec, preferred_models
from volgrid.engine.walk import WindowSpec
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.ranking import SERIES, balanced_rows
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.verdict import ranked_rows
from volgrid.study.display import Display

BENCHMARK_COLOUR = "#222222"
PALETTE = (
    *("#d62728", "#1f77b4", "#2ca02c", "#ff7f0e", "#9467bd", "#17becf", "#8c564b", "#e377c2", "#bcbd22", "#393b79"),
    *("#e7ba52", "#006d5b", "#7b4173", "#637939", "#6baed6", "#ad494a", "#74c476", "#fd9a8b", "#b39ddb", "#a1761c"),
)
# Models beyond the palette get hues this fraction of a turn apart. The golden ratio keeps any number of them spread.
HUE_STEP_TURNS = 0.618
# The colours beyond the palette are mid-tones (in lightness and saturation),
# which show on both a light and a dark page.
MID_TONE = {"l": 0.45, "s": 0.55}
# Unless the study names its featured assets, it features this many. Each one adds figures and tables of its own.
DEFAULT_FEATURED_ASSETS = 3


def select(table: pd.DataFrame, **keys: object) -> pd.DataFrame:
    """Return the rows in which each named column has the given value, as in `select(losses, horizon=5)`."""
    return table[np.all([table[column] == value for column, value in keys.items()], axis=0)]


@dataclass(frozen=True)
class Findings:
    """A finished study's result tables, with the settings that are needed to present them.

    Attributes
    ----------
    name
        The study's name.
    scoring, display, window_spec
        The study's settings for scoring, for presentation and for the walk-forward windows.
    assets
        The assets that were scored. Portfolios, and assets that failed, are not among them.
    group_by_estimator
        The ranking group of each scored estimator (a measure of a period's variance, such as Parkinson's). A group's
        estimators are ranked together. Single-period estimators share the group `overall`, and each rolling-window
        estimator is a group of its own.
    estimators
        All of the study's estimators, scored or not.
    models
        The models that finished on at least one asset.
    portfolios
        The names of the study's portfolios.
    tables
        The result tables by name, as `evaluation.tables` declares them.
    load_long_table
        Takes an asset (or portfolio) and a table's name, and loads a table that has a row for each date. Such tables
        are too large to keep in `tables`. It returns None if the asset has no such table.
    """

    name: str
    scoring: Scoring
    display: Display
    assets: dict[str, AssetFacts]
    group_by_estimator: dict[str, str]
    estimators: dict[str, Estimator]
    window_spec: WindowSpec
    models: dict[str, ModelSpec]
    portfolios: list[str]
    tables: Mapping[str, pd.DataFrame]
    load_long_table: Callable[[str, str], pd.DataFrame | None]

    # Models and horizons

    @property
    def horizons(self) -> list[int]:
        """The horizons at which the models were scored. The latest forecasts may have others, for a VaR alone."""
        return list(self.scoring.horizons)

    @property
    def benchmark(self) -> str:
        return self.scoring.benchmark

    @property
    def default_model(self) -> str:
        """The model that is recommended unless another is significantly better."""
        return preferred_models(self.models, self.benchmark)[0]

    @property
    def network_models(self) -> list[str]:
        """The models that are neural networks."""
        return [name for name, spec in self.models.items() if spec.family == "network"]

    @cached_property
    def colours(self) -> dict[str, str]:
        """Each model's colour, as `#rrggbb`."""
        rivals = [model for model in self.models if model != self.benchmark]
        extra_rgbs = [colorsys.hls_to_rgb(index * HUE_STEP_TURNS % 1, **MID_TONE) for index in range(len(rivals))]
        extra_colours = ["#" + bytes(round(255 * channel) for channel in rgb).hex() for rgb in extra_rgbs]
        return {self.benchmark: BENCHMARK_COLOUR} | dict(zip(rivals, [*PALETTE, *extra_colours], strict=False))

    # Rankings and rows of tables

    @cached_property
    def leaderboards(self) -> dict[str, pd.DataFrame]:
        """Each ranking group's rows of `leaderboard`, the ranking over all horizons, in the table's order."""
        return {str(group): board for group, board in self.tables["leaderboard"].groupby("group", sort=False)}

    @property
    def main_group(self) -> str:
        """The first ranking group, which is `overall` if that group has a ranking."""
        return next(iter(self.leaderboards))

    def estimators_in(self, group: str) -> list[str]:
        return [estimator for estimator in self.group_by_estimator if self.group_by_estimator[estimator] == group]

    @property
    def ranked_estimators(self) -> list[str]:
        """The estimators that have a ranking, beginning with those of the main group."""
        return [estimator for group in self.leaderboards for estimator in self.estimators_in(group)]

    def rows_in_group(self, table: pd.DataFrame, group: str) -> pd.DataFrame:
        """Return the rows whose estimator belongs to a ranking group."""
        return table[table["estimator"].isin(self.estimators_in(group))]

    def ranked_rows_in_group(self, name: str, group: str) -> pd.DataFrame:
        """Return the named table's rows for the estimators, models and assets that a group's ranking includes."""
        return ranked_rows(self.rows_in_group(self.tables[name], group), self.leaderboards[group])

    def comparable_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that may be averaged over assets.

        Failed models or assets are dropped until, under each estimator, all the models have the same assets.
        """
        return table.merge(self._comparable_keys)

    @cached_property
    def _comparable_keys(self) -> pd.DataFrame:
        finished = self.tables["losses"][[*SERIES, "model"]].drop_duplicates()
        return pd.concat(balanced_rows(rows) for _, rows in finished.groupby("estimator", sort=False))

    @property
    def recommended_outlook(self) -> pd.DataFrame:
        """The rows of `outlook`, the forecasts from the last bar, that come from the recommended models."""
        return self.tables["outlook"][self.tables["outlook"]["recommended"].astype(bool)]

    @property
    def asset_failures(self) -> pd.DataFrame:
        """The rows of `failures`, except for models that finished on no asset, which the ranking reports once."""
        failures = self.tables["failures"]
        return failures[failures["model"].isin(list(self.models))]

    # Assets

    @cached_property
    def requested_assets(self) -> list[str]:
        """The scored assets that the setting `figures.assets` asks for."""
        return self._scored_assets_among(self.display.figures.assets)

    @property
    def featured_assets(self) -> list[str]:
        """The assets that get figures and tables of their own: those requested, or else the study's first few."""
        return self.requested_assets or list(self.assets)[:DEFAULT_FEATURED_ASSETS]

    @cached_property
    def asset_groups(self) -> dict[str, list[str]]:
        """The scored assets in each group of the setting `groups` or, without that setting, in each market."""
        groups = {group: self._scored_assets_among(members) for group, members in self.display.groups.items()}
        if not groups:
            for asset, facts in self.assets.items():
                groups.setdefault(facts.market or "", []).append(asset)
        return {group: assets for group, assets in groups.items() if group and assets}

    def _scored_assets_among(self, names_or_symbols: Iterable[str]) -> list[str]:
        asset_of = {symbol: asset for asset, symbol in self._unique_symbols.items()}
        asset_of |= {asset: asset for asset in self.assets}
        return list(dict.fromkeys(asset_of[name] for name in names_or_symbols if name in asset_of))

    @cached_property
    def _unique_symbols(self) -> dict[str, str]:
        """Each asset's symbol, if it can be printed and no other asset has it."""
        counts = Counter(facts.symbol for facts in self.assets.values())
        return {
            asset: facts.symbol
            for asset, facts in self.assets.items()
            if facts.symbol and facts.symbol.isprintable() and counts[facts.symbol] == 1
        }

    def annualised_percent(self, asset: str, variance: Any) -> Any:
        """Convert a variance per period (a number, array or series) to an annualised volatility in percent."""
        return 100 * np.sqrt(variance * self.assets[asset].periods_per_year)

    # Words for the reader

    def label(self, name: str) -> str:
        """Return what a reader sees for a model or an estimator: its entry in the setting `labels`, or its name."""
        return self.display.labels.get(name, name)

    def list_labels(self, names: Iterable[str]) -> str:
        """List models or estimators as a sentence does, each once: "har, garch and ewma"."""
        return join_names(map(self.label, dict.fromkeys(names)))

    def asset_label(self, asset: str) -> str:
        """Return what a reader sees for an asset: its entry in the setting `labels`, its symbol, or its name."""
        symbol = self._unique_symbols.get(asset, asset)
        return self.display.labels.get(asset) or self.display.labels.get(symbol) or symbol

    def list_asset_labels(self, assets: Iterable[str]) -> str:
        """List assets as a sentence does, each once."""
        return join_names(map(self.asset_label, dict.fromkeys(assets)))

    @property
    def benchmark_label(self) -> str:
        return self.label(self.benchmark)

    @property
    def loss_label(self) -> str:
        """The name of the loss by which the models are ranked, such as "QLIKE"."""
        return loss_label(self.scoring.loss_name)

    @cached_property
    def period_word(self) -> str:
        """The word for one period: "hour" if all assets are intraday, "day" if all are daily, and else "period"."""
        if all(facts.intraday for facts in self.assets.values()):
            return "hour"
        fewest, most = DAILY_PERIODS_A_YEAR
        is_daily = all(
            fewest <= facts.periods_per_year <= most and not facts.intraday for facts in self.assets.values()
        )
        return "day" if is_daily else "period"

    def horizon_label(self, horizon: int) -> str:
        """Spell out a number of periods, as in "5 days"."""
        return format_count(horizon, self.period_word)

    @property
    def test_period_dates(self) -> str:
        """The test period (the dates on which the models are ranked) in words.

        It runs from the assets' most common first date to the latest last date.
        """
        starts = self.tables["assets"].set_index("asset")["test_start"][list(self.assets)]
        dates = f"{show_time(starts.mode().iloc[0])} to {show_time(self.tables['rankings']['through'].max())}"
        return dates if starts.nunique() == 1 else f"{dates} (other dates for some assets)"
