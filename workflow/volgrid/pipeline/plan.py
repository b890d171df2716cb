"""A study resolved into jobs. Every file's name or record holds a key: a digest of all that it depends on."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from volgrid.files import digest, write_json

FIGURE_SECTIONS = ("accuracy", "significance", "forecasts", "diagnostics", "attribution")


@dataclass
class Plan:
    """Plain data, which jobs read back from `store/plan.json`. Its paths are relative to the working directory.

    `entries[asset][estimator][model]` lists a model's fits, one for each seed, as `<job kind>/<key>`.
    """

    name: str
    horizons: list[int]
    scoring: dict[str, Any]
    estimators: dict[str, dict[str, Any]]
    models: dict[str, dict[str, Any]]
    cell_code: str
    assets: dict[str, dict[str, Any]] = field(default_factory=dict)
    entries: dict[str, dict[str, dict[str, list[str]]]] = field(default_factory=dict)
    fits: dict[str, dict[str, Any]] = field(default_factory=dict)
    score_keys: dict[str, str] = field(default_factory=dict)
    stage_keys: dict[str, str] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def file_of(name: str) -> Path:
        return Path("results", name, "store", "plan.json")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_bytes()))

    def save(self) -> None:
        write_json(self.file, asdict(self))

    @property
    def file(self) -> Path:
        return self.file_of(self.name)

    @property
    def store(self) -> Path:
        return self.file.parent

    @property
    def root(self) -> Path:
        return self.store.parent

    def series(self, key: str) -> Path:
        return self.store / "series" / f"{key}.parquet"

    def fit(self, name: str) -> Path:
        return self.store / "fits" / f"{name}.npz"

    def cell(self, asset: str, estimator: str, horizon: int | str, model: str) -> Path:
        return self.root / "forecasts" / asset / estimator / f"h{horizon}" / f"{model}.parquet"

    def cell_key(self, asset: str, estimator: str, horizon: int | str, model: str) -> str:
        return digest(self.entries[asset][estimator][model], int(horizon), self.scoring["target"], self.cell_code)

    def cells(self, asset: str | None = None) -> Iterator[tuple[str, str, int, str]]:
        for name in [asset] if asset else self.assets:
            for estimator in self.estimators:
                yield from ((name, estimator, horizon, model) for horizon in self.horizons for model in self.models)

    def fits_of(self, asset: str) -> list[Path]:
        return [
            self.fit(name) for models in self.entries[asset].values() for names in models.values() for name in names
        ]

    def scores(self, asset: str) -> Path:
        return self.store / "scores" / f"{asset}-{self.score_keys[asset]}.zip"

    @property
    def summary(self) -> Path:
        return self.store / "scores" / f"{self.stage_keys['tables']}.zip"

    def receipt(self, stage: str) -> Path:
        return self.root / ".receipts" / f"{stage}-{self.stage_keys[stage]}.json"
