"""The study file: its settings, and where its paths lead."""

import importlib.util
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from volgrid.data.asset import Asset
from volgrid.data.estimators import Estimator
from volgrid.errors import VolgridError, about
from volgrid.evaluation.options import OVERALL, Scoring
from volgrid.io.source import Source
from volgrid.models.base import Model
from volgrid.models.harness import Protocol
from volgrid.models.registry import BENCHMARK, model_class, plugin_file
from volgrid.resources import bundled
from volgrid.settings import Name, as_list, check_name, unknown

MAX_CELLS = 100_000
T = TypeVar("T")
S = TypeVar("S", bound=Source)


def _entries(entries: object) -> object:
    """A bare word stands for an entry of that name."""
    return [entry if isinstance(entry, dict) else {"name": entry} for entry in as_list(entries)]


Entries = Annotated[tuple[dict[str, Any], ...], BeforeValidator(_entries), Field(min_length=1)]
Horizons = Annotated[tuple[PositiveInt, ...], BeforeValidator(as_list), AfterValidator(lambda h: tuple(sorted(set(h))))]


class StudyFile(Scoring):
    """The keys of a study file."""

    name: Name = Field(description="Results go to `results/<name>/` under the working directory.")
    assets: Entries = Field(description="The price series.")
    estimators: Entries = Field(({"name": "close"},), description="The variance estimators to forecast.")
    horizons: Horizons = Field((1, 5, 22), min_length=1, description="The horizons to score, in periods.")
    models: Entries = Field(({"name": "blend"},), description="The models. The benchmark is added if left out.")
    min_train: int = Field(750, ge=60, description="Periods before the first forecast.")
    window: PositiveInt | Literal["expanding"] = Field("expanding", description="Or a rolling window's periods.")
    max_horizon: int = Field(22, ge=1, le=1000, description="The length of every forecast path.")
    refit_every: PositiveInt | None = Field(None, description="Periods between refits, for models that set none.")
    gpu: bool = Field(False, description="Train the networks on a GPU.")

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.horizons[-1] > self.max_horizon:
            raise ValueError(
                f"horizon {self.horizons[-1]} is above max_horizon ({self.max_horizon}); "
                f"set `max_horizon: {self.horizons[-1]}`"
            )
        cells = len(self.assets) * len(self.estimators) * len(self.horizons) * len(self.models)
        if cells > MAX_CELLS:
            raise ValueError(f"{cells:,} cells exceed the limit of {MAX_CELLS:,}; split the study")
        return self

    @property
    def protocol(self) -> Protocol:
        return Protocol(self.min_train, None if self.window == "expanding" else self.window, self.max_horizon)


@dataclass(frozen=True)
class Entrant:
    """A model in a study. `kind` is a registry name, or an absolute `file.py:Class`."""

    kind: str
    model: Model


@dataclass(frozen=True)
class Study:
    """A checked study, with every path absolute and every axis by name."""

    settings: StudyFile
    assets: dict[str, Asset]
    estimators: dict[str, Estimator]
    models: dict[str, Entrant]


class _Loader(yaml.SafeLoader):
    """YAML keeps the last of two equal keys in silence, which would drop a user's list."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = [key.value for key, _ in node.value]
        for i, (key, _) in enumerate(node.value):
            if key.value in keys[:i]:
                raise VolgridError(f"line {key.start_mark.line + 1} repeats the key '{key.value}'; keep one")
        return super().construct_mapping(node, deep)


def read_yaml(content: bytes | str) -> Any:
    try:
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise VolgridError(
            f"this is not valid YAML (a value with % , or : needs quotes): {' '.join(str(error).split())}"
        ) from error


def find_study(name: str) -> Path:
    studies = {path.stem: path for path in sorted(bundled("config").glob("*.yaml"))}
    if Path(name).is_file():
        return Path(name)
    if name not in studies:
        raise VolgridError(f"there is no file {name}, and it is an {unknown('bundled study', name, studies)}")
    return studies[name]


def load_study(path: Path, data_dir: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Study:
    folder = Path(os.path.abspath(path)).parent
    is_bundled = folder.resolve() == bundled("config").resolve()
    with about(path.name):
        content = read_yaml(path.read_bytes())
        if not isinstance(content, dict):
            raise VolgridError("a study is a YAML mapping with the keys name and assets; `volgrid init` writes one")
        return build_study(
            {**content, **(overrides or {})}, folder, data_dir or (Path("data") if is_bundled else folder)
        )


def build_study(content: Mapping[str, Any], folder: Path, data_dir: Path) -> Study:
    settings = StudyFile.parse(content)
    entries = list(settings.models)
    names = [entry.get("name", entry.get("kind")) for entry in entries]
    if settings.benchmark not in names and None not in names:
        entries.insert(0, {"name": settings.benchmark})
    study = Study(
        settings,
        _by_name(
            "asset", settings.assets, lambda name, entry: locate_asset(Asset.parse(entry | {"name": name}), data_dir)
        ),
        _by_name("estimator", settings.estimators, lambda name, entry: Estimator.parse({"kind": name} | entry)),
        _by_name("model", tuple(entries), lambda name, entry: _entrant(name, entry, settings, folder)),
    )
    if OVERALL in study.estimators:
        raise VolgridError(
            f"an estimator cannot be called {OVERALL}, which names the main ranking; choose another name"
        )
    if study.models[settings.benchmark].kind == "imported":
        raise VolgridError(f"the benchmark cannot be imported; use a fitted model such as {BENCHMARK}")
    return study


def _by_name(what: str, entries: tuple[dict[str, Any], ...], build: Callable[[str, dict[str, Any]], T]) -> dict[str, T]:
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


def _absolute(folder: Path, path: str) -> str:
    return os.path.abspath(folder / os.path.expanduser(path))


def _located(source: S, name: str, data_dir: Path) -> S:
    return source.model_copy(update={"path": tuple(_absolute(data_dir, p) for p in source.path or [f"{name}.csv"])})


def locate_asset(asset: Asset, data_dir: Path) -> Asset:
    if asset.sample:
        arch = importlib.util.find_spec("arch")
        assert arch
        samples = Path(str(arch.origin)).parent / "data" / asset.sample
        asset = asset.model_copy(update={"path": (str(samples / f"{asset.sample}.csv.gz"),)})
    predictors = tuple(_located(predictor, predictor.name, data_dir) for predictor in asset.predictors)
    return _located(asset, asset.name, data_dir).model_copy(update={"predictors": predictors})


def _entrant(name: str, entry: dict[str, Any], settings: StudyFile, folder: Path) -> Entrant:
    kind = str(entry.pop("kind", name))
    kind = _absolute(folder, kind) if plugin_file(kind) else kind
    if kind == "imported" and isinstance(entry.get("path"), str):
        entry["path"] = _absolute(folder, entry["path"])
    shared = {"refit_every": settings.refit_every} if settings.refit_every else {}
    model = model_class(kind).parse(shared | entry)
    needed, protocol = model.min_window(settings.max_horizon), settings.protocol
    if min(protocol.min_train, protocol.window or needed) < needed:
        raise VolgridError(
            f"it needs {needed} periods to train on; raise min_train (and a rolling window) to that, "
            "or lower max_horizon or the model's lookback or lags"
        )
    return Entrant(kind, model)
