"""A study: its file, and the checked settings that it stands for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from volgrid.core.errors import VolgridError, about
from volgrid.core.settings import unknown
from volgrid.data.asset import Predictor
from volgrid.data.estimators import Estimator
from volgrid.data.events import EVENT_PREFIX
from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.data.sessions import NOW, AsOf
from volgrid.engine.model_spec import ModelSpec, preferred_models
from volgrid.engine.plugins import plugin_file
from volgrid.engine.user_code import FileDigests, recording
from volgrid.evaluation.loss_choice import loss_of
from volgrid.evaluation.scoring import OVERALL, Variant
from volgrid.io.names import MEASURES
from volgrid.io.yaml_text import read_yaml
from volgrid.models.information import CHOSEN_BY, ExogenousModel, outside_name
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.resources import bundled
from volgrid.study.asset_entries import AssetEntry, asset_entries, located
from volgrid.study.event_calendars import Events
from volgrid.study.keys import StudyFile, absolute, by_name
from volgrid.study.model_entries import model_entries


@dataclass(frozen=True)
class Study:
    """A checked study, with every path absolute and every axis by name. One entry of `assets` may hold many.

    `reduced` has each model without each of its inputs, for the table `importance`.
    `refitted` has the models under each `refit_every` that a variant sets.
    With `outlook_only`, nothing reads the early forecasts, so they need not be made.
    `as_of` says whether the prices are read for an update, and which close that expects.
    `loss_modules` are the files that a user's own loss ran when it was tried.
    """

    settings: StudyFile
    assets: dict[str, AssetEntry]
    estimators: dict[str, Estimator]
    models: dict[str, ModelSpec]
    events: dict[str, Events]
    portfolios: dict[str, PortfolioSettings]
    reduced: dict[str, dict[str, ModelSpec]] = field(default_factory=dict)
    refitted: dict[int, dict[str, ModelSpec]] = field(default_factory=dict)
    outlook_only: bool = False
    as_of: AsOf = NOW
    loss_modules: FileDigests = field(default_factory=dict)

    def models_of(self, variant: Variant) -> dict[str, ModelSpec]:
        return self.refitted[variant.refit_every] if variant.refit_every else self.models

    @property
    def preferred_models(self) -> list[str]:
        return preferred_models(self.models, self.settings.benchmark)

    @property
    def loss_file(self) -> Path | None:
        """That of a user's own loss."""
        return plugin_file(self.settings.loss) if isinstance(self.settings.loss, str) else None

    @property
    def has_panel_model(self) -> bool:
        return any(leaf.is_panel for leaf in self.leaves)

    @cached_property
    def leaves(self) -> dict[ModelSpec, str]:
        """The model specs that have walks of their own, each once. A part that is no model is named as in `lstm.2`."""
        names = {spec: name for name, spec in reversed(self.models.items()) if not spec.parts}
        parts = {
            leaf: f"{name}.{number}"
            for name, spec in reversed(self.models.items())
            if spec.has_own_fits
            for number, leaf in enumerate(spec.leaves, 1)
        }
        return {leaf: names.get(leaf) or parts[leaf] for spec in self.models.values() for leaf in spec.leaves}

    @cached_property
    def walk_names(self) -> dict[ModelSpec, str]:
        """A distinct name for each of the `leaves`, and for those of the `reduced` and the `refitted` models."""
        reduced = {
            leaf: f"{name}.without.{left_out}.{number}"
            for name, specs in self.reduced.items()
            for left_out, spec in specs.items()
            for number, leaf in enumerate(spec.leaves, 1)
        }
        refitted = {
            leaf: f"{name}.every.{every}.{number}"
            for every, specs in self.refitted.items()
            for name, spec in reversed(specs.items())
            for number, leaf in enumerate(spec.leaves, 1)
        }
        names: dict[ModelSpec, str] = {}
        for leaf, name in (refitted | reduced | self.leaves).items():
            while name in names.values():  # A model may be called `lstm.2` itself.
                name += "+"
            names[leaf] = name
        return names

    @property
    def outside_columns(self) -> list[str]:
        """Of every predictor and calendar that some asset may have."""
        sources = [source for entry in self.assets.values() for source in entry.sources]
        predictors = [PREDICTOR_PREFIX + source.name for source in sources if isinstance(source, Predictor)]
        return list(dict.fromkeys([*predictors, *(EVENT_PREFIX + name for name in self.events)]))


def find_study(name: str) -> Path:
    studies = {path.stem: path for path in sorted(bundled("config").glob("*.yaml"))}
    if Path(name).is_file():
        return Path(name)
    if name not in studies:
        raise VolgridError(f"there is no file {name}, and it is an {unknown('bundled study', name, studies)}")
    return studies[name]


def is_bundled(path: Path) -> bool:
    return path.parent.resolve() == bundled("config").resolve()


def load_study(path: Path, data_dir: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Study:
    folder = Path(os.path.abspath(path)).parent
    with about(path.name):
        content = read_yaml(path.read_bytes())
        if not isinstance(content, dict):
            raise VolgridError("a study is a YAML mapping with the keys name and assets; `volgrid init` writes one")
        return build_study(
            {**content, **(overrides or {})}, folder, data_dir or (Path("data") if is_bundled(path) else folder)
        )


def _estimator(name: str, entry: dict[str, Any]) -> Estimator:
    return Estimator.parse({"kind": "realized" if "measure" in entry else name} | entry)


def _portfolio(entry: dict[str, Any], data_dir: Path) -> PortfolioSettings:
    portfolio = PortfolioSettings.parse(entry)
    return portfolio.model_copy(update={"path": absolute(data_dir, portfolio.path)}) if portfolio.path else portfolio


def build_study(content: Mapping[str, Any], folder: Path, data_dir: Path) -> Study:
    settings = StudyFile.parse(content)
    loss_modules: FileDigests = {}
    if isinstance(settings.loss, str) and plugin_file(settings.loss):
        settings = settings.model_copy(update={"loss": absolute(folder, settings.loss)})
        with recording(loss_modules):
            loss_of(settings.loss)
    loss_of(settings.loss)  # A user's function is tried before anything is fitted.
    study = Study(
        settings,
        asset_entries(settings.assets, settings.predictors, data_dir),
        by_name("estimator", settings.estimators, _estimator),
        model_entries(settings, folder),
        by_name("events", settings.events, lambda name, e: located(Events.parse(e | {"name": name}), name, data_dir)),
        by_name("portfolio", settings.portfolios, lambda name, entry: _portfolio(entry | {"name": name}, data_dir)),
        loss_modules=loss_modules,
    )
    if OVERALL in study.estimators:
        raise VolgridError(
            f"an estimator cannot be called {OVERALL}, which names the main ranking; choose another name"
        )
    for every in dict.fromkeys(filter(None, (variant.refit_every for variant in settings.variants))):
        study.refitted[every] = model_entries(settings, folder, every)
    settings.check_nested(study.models)
    _check_chosen_inputs(study)
    measures = [*MEASURES, *(estimator.measure for estimator in study.estimators.values())]
    for name in (name for entry in study.assets.values() for name in entry.measures):
        if name not in measures:
            raise VolgridError(f"measures: {unknown('measure', name, dict.fromkeys(measures))}")
    wanted = settings.importance
    for name in wanted if isinstance(wanted, tuple) else study.models if wanted else ():
        if name not in study.models:
            raise VolgridError(f"importance: {unknown('model', name, study.models)}")
        study.reduced[name] = study.models[name].without(study.outside_columns, with_terms=wanted is not True)
    return study


def _check_chosen_inputs(study: Study) -> None:
    """Refuse a name in `use_predictors` or `use_events` that the study does not have."""
    for leaf, name in study.leaves.items():
        for column in model.listed() if isinstance(model := leaf.model, ExogenousModel) else ():
            prefix = column.removesuffix(given := outside_name(column))
            known = [outside_name(other) for other in study.outside_columns if other.startswith(prefix)]
            if given not in known:
                fault = unknown("name", given, known) if known else f"it names {given}, but the study has none"
                raise VolgridError(f"model {name}: {CHOSEN_BY[prefix]}: {fault}")
