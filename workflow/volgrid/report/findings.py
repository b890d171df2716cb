"""A study's results, as figures and the page see them."""

import colorsys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from volgrid.core.times import DAILY_PERIODS_A_YEAR, show_time
from volgrid.core.wording import counted, listing
from volgrid.data.estimators import Estimator
from volgrid.data.facts import AssetFacts
from volgrid.engine.model_spec import ModelSpec, preferred_models
from volgrid.engine.walk import WindowSpec
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.ranking import SERIES, like_with_like
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.verdict import ranked_rows
from volgrid.study.display import Display

BENCHMARK_COLOUR = "#222222"
PALETTE = (
    *("#d62728", "#1f77b4", "#2ca02c", "#ff7f0e", "#9467bd", "#17becf", "#8c564b", "#e377c2", "#bcbd22", "#393b79"),
    *("#e7ba52", "#006d5b", "#7b4173", "#637939", "#6baed6", "#ad494a", "#74c476", "#fd9a8b", "#b39ddb", "#a1761c"),
)
DEFAULT_ASSETS = 3


def select(table: pd.DataFrame, **keys: object) -> pd.DataFrame:
    return table[np.all([table[name] == value for name, value in keys.items()], axis=0)]


@dataclass(frozen=True)
class Findings:
    """`groups` maps each estimator to its ranking. `per_target(asset, name)` loads one of an asset's long tables."""

    name: str
    scoring: Scoring
    display: Display
    assets: dict[str, AssetFacts]
    groups: dict[str, str]
    estimators: dict[str, Estimator]
    window_spec: WindowSpec
    models: dict[str, ModelSpec]
    portfolios: list[str]
    tables: Mapping[str, pd.DataFrame]
    per_target: Callable[[str, str], pd.DataFrame | None]

    @property
    def horizons(self) -> list[int]:
        return list(self.scoring.horizons)

    @property
    def benchmark(self) -> str:
        return self.scoring.benchmark

    @property
    def loss_label(self) -> str:
        """Of the loss that ranks."""
        return loss_label(self.scoring.loss_name)

    @property
    def default_model(self) -> str:
        return preferred_models(self.models, self.benchmark)[0]

    @cached_property
    def colours(self) -> dict[str, str]:
        others = [model for model in self.models if model != self.benchmark]
        hues = [colorsys.hls_to_rgb(i * 0.618 % 1, 0.45, 0.55) for i in range(len(others))]
        palette = [*PALETTE, *("#" + "".join(f"{round(255 * part):02x}" for part in hue) for hue in hues)]
        return {self.benchmark: BENCHMARK_COLOUR} | dict(zip(others, palette, strict=False))

    @cached_property
    def boards(self) -> dict[str, pd.DataFrame]:
        return {str(group): board for group, board in self.tables["leaderboard"].groupby("group", sort=False)}

    @property
    def main_group(self) -> str:
        return next(iter(self.boards))

    def estimators_in(self, group: str) -> list[str]:
        return [estimator for estimator, its_group in self.groups.items() if its_group == group]

    def in_group(self, table: pd.DataFrame, group: str) -> pd.DataFrame:
        return table[table["estimator"].isin(self.estimators_in(group))]

    def ranked_in(self, name: str, group: str) -> pd.DataFrame:
        """The rows of a table that a group's ranking rests on."""
        return ranked_rows(self.in_group(self.tables[name], group), self.boards[group])

    @property
    def networks(self) -> list[str]:
        return [name for name, model in self.models.items() if model.family == "network"]

    def annual_percent(self, asset: str, variance: Any) -> Any:
        return 100 * np.sqrt(variance * self.assets[asset].periods_per_year)

    def label(self, name: str) -> str:
        """What a reader sees for a model or an estimator."""
        return self.display.labels.get(name, name)

    @property
    def benchmark_label(self) -> str:
        return self.label(self.benchmark)

    def labels(self, names: Iterable[str]) -> str:
        """Of some models or estimators, each once, as a sentence lists them."""
        return listing(map(self.label, dict.fromkeys(names)))

    def asset_labels(self, assets: Iterable[str]) -> str:
        return listing(map(self.asset_label, dict.fromkeys(assets)))

    def asset_label(self, asset: str) -> str:
        symbol, labels = self._own_symbols.get(asset, asset), self.display.labels
        return labels.get(asset) or labels.get(symbol) or symbol

    @cached_property
    def period(self) -> str:
        """`day` or `hour` if that is every asset's period."""
        facts, (fewest, most) = self.assets.values(), DAILY_PERIODS_A_YEAR
        if all(own.intraday for own in facts):
            return "hour"
        return "day" if all(fewest <= own.periods_per_year <= most and not own.intraday for own in facts) else "period"

    @property
    def scored_dates(self) -> str:
        """From the most common first date to the last of any asset."""
        starts = self.tables["assets"].set_index("asset")["test_start"][list(self.assets)]
        dates = f"{show_time(starts.mode().iloc[0])} to {show_time(self.tables['rankings']['through'].max())}"
        return dates if starts.nunique() == 1 else f"{dates} (other dates for some assets)"

    def span(self, horizon: int) -> str:
        return counted(horizon, self.period)

    @property
    def quoted(self) -> pd.DataFrame:
        """The outlook of the recommended models."""
        return self.tables["outlook"][self.tables["outlook"]["recommended"].astype(bool)]

    @property
    def asset_failures(self) -> pd.DataFrame:
        """The failures, without those of a model that finished nowhere. The ranking tells of that once."""
        failures = self.tables["failures"]
        return failures[failures["model"].isin([*self.models, ""])]

    @cached_property
    def _own_symbols(self) -> dict[str, str]:
        """By asset, the symbols that can be printed and that no other asset shares."""
        counts = Counter(facts.symbol for facts in self.assets.values())
        symbols = {name: facts.symbol for name, facts in self.assets.items()}
        return {name: text for name, text in symbols.items() if text and text.isprintable() and counts[text] == 1}

    @cached_property
    def chosen_assets(self) -> list[str]:
        """The scored assets in `figures.assets`, where each is given by its name or its symbol."""
        return self._named(self.display.figures.assets)

    def _named(self, assets: Iterable[str]) -> list[str]:
        names = {symbol: name for name, symbol in self._own_symbols.items()} | {name: name for name in self.assets}
        return list(dict.fromkeys(names[given] for given in assets if given in names))

    @cached_property
    def asset_groups(self) -> dict[str, list[str]]:
        """The scored assets of each of the study's `groups`, or else of each market."""
        groups = {group: self._named(assets) for group, assets in self.display.groups.items()}
        for name, facts in () if groups else self.assets.items():
            groups.setdefault(facts.market or "", []).append(name)
        return {group: assets for group, assets in groups.items() if group and assets}

    @property
    def shown_assets(self) -> list[str]:
        """The assets that get figures and tables of their own."""
        return self.chosen_assets or list(self.assets)[:DEFAULT_ASSETS]

    @cached_property
    def _compared(self) -> pd.DataFrame:
        done = self.tables["losses"][[*SERIES, "model"]].drop_duplicates()
        return pd.concat(like_with_like(part) for _, part in done.groupby("estimator", sort=False))

    def compared(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows that may be averaged over assets: under each estimator, all the models left have the same assets."""
        return table.merge(self._compared)
