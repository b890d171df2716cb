"""The keys of a study file, and its lists of entries by name."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from volgrid.core.errors import VolgridError, about
from volgrid.core.settings import Name, as_list, check_name
from volgrid.engine.walk import WindowSpec
from volgrid.evaluation.scoring import MAIN, Scoring, Variant, Window
from volgrid.study.display import Display

MAX_CELLS = 100_000


def _entries(entries: object) -> object:
    """A bare word stands for an entry of that name."""
    return [entry if isinstance(entry, dict) else {"name": entry} for entry in as_list(entries)]


Entries = Annotated[tuple[dict[str, Any], ...], BeforeValidator(_entries)]


class StudyFile(Display, Scoring):
    """The keys of a study file."""

    name: Name = Field(description="Results go to `results/<name>/` under the working directory.")
    assets: Entries = Field(min_length=1, description="The price series, or files that hold many.")
    predictors: Entries = Field((), description="Predictors for every asset.")
    events: Entries = Field((), description="Calendars of scheduled events, for the models that use them.")
    estimators: Entries = Field(({"name": "close"},), min_length=1, description="The variance estimators to forecast.")
    models: Entries = Field(
        ({"name": "pooled"}, {"name": "blend"}),
        min_length=1,
        description="The models. The benchmark is added if left out.",
    )
    min_train: int = Field(750, ge=60, description="Periods before the first forecast.")
    window: Window = Field("expanding", description="Or a rolling window's periods.")
    max_horizon: int = Field(22, ge=1, le=1000, description="The length of every forecast path.")
    refit_every: PositiveInt | None = Field(None, description="Periods between refits, for models that set none.")
    portfolios: Entries = Field((), description="Books of the study's assets, whose risk is forecast and tested.")
    gpu: bool = Field(False, description="Train the networks on a GPU.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (longest := self.outlook_horizons[-1]) > self.max_horizon:
            raise ValueError(
                f"horizon {longest} is above max_horizon ({self.max_horizon}); set `max_horizon: {longest}`"
            )
        if excess := self.excess_cells(len(self.assets)):
            raise ValueError(excess)
        return self

    def excess_cells(self, assets: int) -> str:
        cells = assets * len(self.estimators) * len(self.horizons) * len(self.models)
        return f"{cells:,} cells exceed the limit of {MAX_CELLS:,}; split the study" if cells > MAX_CELLS else ""

    @property
    def window_spec(self) -> WindowSpec:
        return self.window_spec_of(MAIN)

    def window_spec_of(self, variant: Variant) -> WindowSpec:
        window = variant.window or self.window
        return WindowSpec(
            variant.min_train or self.min_train, None if window == "expanding" else window, self.max_horizon
        )

    @property
    def window_specs(self) -> list[WindowSpec]:
        """The study's own first, then the variants' that differ."""
        return list(dict.fromkeys([self.window_spec, *map(self.window_spec_of, self.variants)]))


T = TypeVar("T")


def by_name(what: str, entries: Sequence[dict[str, Any]], build: Callable[[str, dict[str, Any]], T]) -> dict[str, T]:
    built: dict[str, T] = {}
    for position, entry in enumerate(entries, 1):
        given = entry.get("name", entry.get("kind"))
        with about(f"{what} {given or position}"):
            if given is None:
                raise VolgridError("the entry needs a `name`")
            try:
                name = check_name(given)
            except ValueError as error:
                raise VolgridError(f"{error}") from None
            # Names become file names, and some file systems ignore case.
            if name.lower() in map(str.lower, built):
                raise VolgridError("this name is used twice; give each entry its own `name`")
            built[name] = build(name, {key: value for key, value in entry.items() if key != "name"})
    return built


def absolute(folder: Path, path: str) -> str:
    return os.path.abspath(folder / os.path.expanduser(path))
