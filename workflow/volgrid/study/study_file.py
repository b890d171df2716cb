"""The top-level keys of a study file, with their defaults and limits, and helpers for its lists of entries.

`StudyFile` checks the keys, and inherits more from `Scoring` and `Display`. It leaves each entry of `assets`, `models`
and the other lists as a plain dictionary, which `definition.build_study` then checks through `build_by_name`.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.core.settings import Name, as_list, check_name
from volgrid.engine.walk import WindowSpec
from volgrid.evaluation.scoring import MAIN, Scoring, Variant, Window
from volgrid.study.display import Display

# A cell is one model's forecasts of one asset, estimator and horizon, and is published as a file. This limit stops a
# study that is far larger than intended before it fills the disk.
MAX_CELLS = 100_000
Built = TypeVar("Built")


def _as_entries(entries: object) -> object:
    """Return a list of dictionaries, in which a bare word has become an entry of that name."""
    return [entry if isinstance(entry, dict) else {"name": entry} for entry in as_list(entries)]


Entries = Annotated[tuple[dict[str, Any], ...], BeforeValidator(_as_entries)]


class StudyFile(Display, Scoring):
    """The keys of a study file."""

    name: Name = Field(description="Results go to `results/<name>/` under the working directory.")
    assets: Entries = Field(min_length=1, description="The price series, or files that hold many.")
    predictors: Entries = Field(default=(), description="Predictors for every asset.")
    events: Entries = Field(default=(), description="Calendars of scheduled events, for the models that use them.")
    estimators: Entries = Field(
        default=({"name": "close"},), min_length=1, description="The variance estimators to forecast."
    )
    models: Entries = Field(
        default=({"name": "pooled"}, {"name": "blend"}),
        min_length=1,
        description="The models. The benchmark is added if left out.",
    )
    min_train: int = Field(default=750, ge=60, description="Periods before the first forecast.")
    window: Window = Field(default="expanding", description="Or a rolling window's periods.")
    max_horizon: int = Field(default=22, ge=1, le=1000, description="The length of every forecast path.")
    refit_every: PositiveInt | None = Field(
        default=None, description="Periods between refits, for models that set none."
    )
    portfolios: Entries = Field(
        default=(), description="Books of the study's assets, whose risk is forecast and tested."
    )
    gpu: bool = Field(default=False, description="Train the networks on a GPU.")

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        longest = self.outlook_horizons[-1]
        if longest > self.max_horizon:
            raise ValueError(
                f"horizon {longest} is above max_horizon ({self.max_horizon}); set `max_horizon: {longest}`"
            )
        if message := self.too_many_cells(len(self.assets)):
            raise ValueError(message)
        return self

    def too_many_cells(self, asset_count: int) -> str | None:
        """Return an error message if this many assets would make the study too large."""
        cells = asset_count * len(self.estimators) * len(self.horizons) * len(self.models)
        return f"{cells:,} cells exceed the limit of {MAX_CELLS:,}; split the study" if cells > MAX_CELLS else None

    @property
    def window_spec(self) -> WindowSpec:
        """The study's main window settings, without any variant."""
        return self.window_spec_of(MAIN)

    def window_spec_of(self, variant: Variant) -> WindowSpec:
        window = variant.window or self.window
        return WindowSpec(
            min_train=variant.min_train or self.min_train,
            window=None if window == "expanding" else window,
            max_horizon=self.max_horizon,
        )

    @property
    def window_specs(self) -> list[WindowSpec]:
        """The study's main window spec, followed by each other spec that a variant sets."""
        return list(dict.fromkeys([self.window_spec, *map(self.window_spec_of, self.variants)]))


def build_by_name(
    noun: str, entries: Sequence[dict[str, Any]], build: Callable[[str, dict[str, Any]], Built]
) -> dict[str, Built]:
    """Check the names in a list of entries, and return what `build` makes of each, by name.

    `build` gets the name and the entry's other keys. An entry without a `name` is named after its `kind`. Any error
    is prefixed with the `noun` and the name, as in "model har: ...".
    """
    built: dict[str, Built] = {}
    for position, entry in enumerate(entries, 1):
        written_name = entry.get("name", entry.get("kind"))
        with prefix_errors(f"{noun} {written_name or position}"):
            if written_name is None:
                raise VolgridError("the entry needs a `name`")
            try:
                name = check_name(written_name)
            except ValueError as error:
                raise VolgridError(str(error)) from None
            # Names become file names, and some file systems ignore case.
            if name.lower() in map(str.lower, built):
                raise VolgridError("this name is used twice; give each entry its own `name`")
            built[name] = build(name, {key: value for key, value in entry.items() if key != "name"})
    return built


def absolute_path(folder: Path, path: str) -> str:
    """Return a path from a study file as an absolute path. It starts from `folder` if relative. `~` is expanded."""
    return os.path.abspath(folder / os.path.expanduser(path))
