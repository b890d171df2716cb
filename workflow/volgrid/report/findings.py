"""A study's results, as figures and the page see them."""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from volgrid.evaluation.options import OVERALL, Scoring
from volgrid.models.entrants import Entrant
from volgrid.report.facts import AssetFacts

BENCHMARK_COLOUR = "#222222"
PALETTE = (
    *("#d62728", "#1f77b4", "#2ca02c", "#ff7f0e", "#9467bd", "#17becf", "#8c564b", "#e377c2", "#bcbd22", "#393b79"),
    *("#e7ba52", "#006d5b", "#7b4173", "#637939", "#6baed6", "#ad494a", "#74c476", "#fd9a8b", "#b39ddb", "#a1761c"),
)


def select(table: pd.DataFrame, **keys: object) -> pd.DataFrame:
    return table[np.all([table[name] == value for name, value in keys.items()], axis=0)]


@dataclass(frozen=True)
class Findings:
    """`groups` maps each estimator to its ranking. `per_target(asset, name)` loads one of an asset's long tables."""

    name: str
    scoring: Scoring
    assets: dict[str, AssetFacts]
    groups: dict[str, str]
    horizons: list[int]
    models: dict[str, Entrant]
    tables: dict[str, pd.DataFrame]
    per_target: Callable[[str, str], pd.DataFrame | None]

    @property
    def benchmark(self) -> str:
        return self.scoring.benchmark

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

    def group_title(self, group: str) -> str:
        return ", ".join(self.estimators_in(group)) + ("" if group == OVERALL else " (overlapping)")

    def in_group(self, table: pd.DataFrame, group: str) -> pd.DataFrame:
        return table[table["estimator"].isin(self.estimators_in(group))]

    def family(self, *families: str) -> list[str]:
        return [name for name, model in self.models.items() if model.family in families]

    def leading(self, group: str, count: int, among: list[str] | None = None) -> list[str]:
        return [model for model in self.boards[group]["model"] if among is None or model in among][:count]

    def annual_percent(self, asset: str, variance: Any) -> Any:
        return 100 * np.sqrt(variance * self.assets[asset].per_year)
