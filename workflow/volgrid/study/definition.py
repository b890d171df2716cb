"""Load a study file into a `Study`: the checked assets, estimators, models, events and portfolios, each by name.

The commands call `load_study`, and the Python functions call `build_study` with the same keys. Mistakes that do not
depend on the data are raised here, before any price is read.

A walk is one model's walk-forward run on one series. A composite model has parts, such as one network for each random
seed. A leaf is a model or a part that has no parts itself.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.core.settings import unknown_name_message
from volgrid.data.asset import Predictor
from volgrid.data.estimators import Estimator
from volgrid.data.events import EVENT_PREFIX
from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.data.sessions import DEFAULT_AS_OF, AsOf
from volgrid.engine.model_spec import ModelSpec, preferred_models
from volgrid.engine.plugins import plugin_file
from volgrid.engine.user_code import FileDigests, recording_user_files
from volgrid.evaluation.loss_choice import resolve_loss
from volgrid.evaluation.scoring import OVERALL, Variant
from volgrid.io.column_names import MEASURE_ROLES
from volgrid.io.yaml_text import read_yaml
from volgrid.models.exogenous import SETTING_BY_PREFIX, ExogenousModel, exogenous_name
from volgrid.portfolio.holdings.portfolio_settings import PortfolioSettings
from volgrid.resources import bundled
from volgrid.study.asset_entries import AssetEntry, asset_entries, locate_source
from volgrid.study.event_calendars import Events
from volgrid.study.model_entries import model_entries
from volgrid.study.study_file import StudyFile, absolute_path, build_by_name


@dataclass(frozen=True)
class Study:
    """A checked study, in which every path is absolute.

    Attributes
    ----------
    settings
        The study file's keys. Its lists of entries are as they were written. The fields below hold them checked.
    assets
        The asset entries. One entry may stand for many symbols of a file.
    reduced_models
        By model and input, the model without that input, for the table `importance`.
    models_by_refit_every
        The models under each `refit_every` that a variant sets.
    outlook_only
        True if only the forecasts from the last bar are wanted, so that the early forecasts need not be made.
    as_of
        Whether the prices are read for `volgrid update`, and which day's close it expects.
    loss_modules
        The digests of the user's files that ran in a trial call of a custom loss. Editing one makes the scores stale.
    """

    settings: StudyFile
    assets: dict[str, AssetEntry]
    estimators: dict[str, Estimator]
    models: dict[str, ModelSpec]
    events: dict[str, Events]
    portfolios: dict[str, PortfolioSettings]
    reduced_models: dict[str, dict[str, ModelSpec]] = field(default_factory=dict)
    models_by_refit_every: dict[int, dict[str, ModelSpec]] = field(default_factory=dict)
    outlook_only: bool = False
    as_of: AsOf = DEFAULT_AS_OF
    loss_modules: FileDigests = field(default_factory=dict)

    def models_of(self, variant: Variant) -> dict[str, ModelSpec]:
        return self.models_by_refit_every[variant.refit_every] if variant.refit_every else self.models

    @property
    def preferred_models(self) -> list[str]:
        """The models' names, in the order in which to recommend them when no test can tell them apart."""
        return preferred_models(self.models, self.settings.benchmark)

    @property
    def loss_file(self) -> Path | None:
        """The file of the user's own loss, if the study names one as `file.py:function`."""
        return plugin_file(self.settings.loss) if isinstance(self.settings.loss, str) else None

    @property
    def has_panel_model(self) -> bool:
        return any(leaf.is_panel for leaf in self.leaves)

    @cached_property
    def leaves(self) -> dict[ModelSpec, str]:
        """The name of each model spec that is walked itself, and not combined from others.

        A leaf that is one of the study's models has that model's name. Others are numbered parts, as in `lstm.2`.
        """
        # Going through the models in reverse lets the first of several equal specs give the name.
        model_names = {spec: name for name, spec in reversed(self.models.items()) if not spec.parts}
        part_names = {
            leaf: f"{name}.{number}"
            for name, spec in reversed(self.models.items())
            if spec.has_own_fits  # A combination's parts are other models of the study, which have names already.
            for number, leaf in enumerate(spec.leaves, 1)
        }
        names = part_names | model_names
        return {leaf: names[leaf] for spec in self.models.values() for leaf in spec.leaves}

    @cached_property
    def walk_names(self) -> dict[ModelSpec, str]:
        """A distinct name for every leaf, also of variants and reduced models. It names the leaf's folder."""
        reduced_names = {
            leaf: f"{name}.without.{left_out}.{number}"
            for name, specs in self.reduced_models.items()
            for left_out, spec in specs.items()
            for number, leaf in enumerate(spec.leaves, 1)
        }
        variant_names = {
            leaf: f"{name}.every.{refit_every}.{number}"
            for refit_every, specs in self.models_by_refit_every.items()
            for name, spec in reversed(specs.items())
            for number, leaf in enumerate(spec.leaves, 1)
        }
        names: dict[ModelSpec, str] = {}
        for leaf, name in (variant_names | reduced_names | self.leaves).items():
            while name in names.values():  # A model may be called `lstm.2` itself.
                name += "+"
            names[leaf] = name
        return names

    @property
    def exogenous_columns(self) -> list[str]:
        """The column name of every predictor and event calendar that any asset may have."""
        sources = [source for entry in self.assets.values() for source in entry.sources]
        predictors = [PREDICTOR_PREFIX + source.name for source in sources if isinstance(source, Predictor)]
        return list(dict.fromkeys([*predictors, *(EVENT_PREFIX + name for name in self.events)]))


def find_study(name: str) -> Path:
    """Return the study file at this path, or else the bundled study of this name, such as `demo`."""
    if Path(name).is_file():
        return Path(name)
    studies = {path.stem: path for path in sorted(bundled("config").glob("*.yaml"))}
    if name not in studies:
        raise VolgridError(
            f"there is no file {name}, and it is an {unknown_name_message('bundled study', name, studies)}"
        )
    return studies[name]


def is_bundled(path: Path) -> bool:
    """Return whether this is one of the study files that ship with volgrid."""
    return path.parent.resolve() == bundled("config").resolve()


def load_study(path: Path, data_dir: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Study:
    """Read and check a study file. `overrides` replace some of its top-level keys.

    Data files are found from `data_dir`. That defaults to the study's folder, or to `data/` for a bundled study.
    """
    folder = Path(os.path.abspath(path)).parent
    default_data_dir = Path("data") if is_bundled(path) else folder
    with prefix_errors(path.name):
        content = read_yaml(path.read_bytes())
        if not isinstance(content, dict):
            raise VolgridError("a study is a YAML mapping with the keys name and assets; `volgrid init` writes one")
        return build_study({**content, **(overrides or {})}, folder, data_dir or default_data_dir)


def build_study(content: Mapping[str, Any], folder: Path, data_dir: Path) -> Study:
    """Check a study's keys. Paths of data start from `data_dir`, and paths of models and losses from `folder`."""

    def build_estimator(name: str, entry: dict[str, Any]) -> Estimator:
        return Estimator.parse({"kind": "realized" if "measure" in entry else name} | entry)

    def build_events(name: str, entry: dict[str, Any]) -> Events:
        return locate_source(Events.parse(entry | {"name": name}), name, data_dir)

    def build_portfolio(name: str, entry: dict[str, Any]) -> PortfolioSettings:
        portfolio = PortfolioSettings.parse(entry | {"name": name})
        if not portfolio.path:
            return portfolio
        return portfolio.model_copy(update={"path": absolute_path(data_dir, portfolio.path)})

    settings = StudyFile.parse(content)
    # `resolve_loss` tries a user's function, so that a fault in it shows before anything is fitted.
    loss_modules: FileDigests = {}
    if isinstance(settings.loss, str) and plugin_file(settings.loss):
        settings = settings.model_copy(update={"loss": absolute_path(folder, settings.loss)})
        with recording_user_files(loss_modules):
            resolve_loss(settings.loss)
    else:
        resolve_loss(settings.loss)
    study = Study(
        settings,
        assets=asset_entries(settings.assets, settings.predictors, data_dir),
        estimators=build_by_name("estimator", settings.estimators, build_estimator),
        models=model_entries(settings, folder),
        events=build_by_name("events", settings.events, build_events),
        portfolios=build_by_name("portfolio", settings.portfolios, build_portfolio),
        loss_modules=loss_modules,
    )
    if OVERALL in study.estimators:
        raise VolgridError(
            f"an estimator cannot be called {OVERALL}, which names the main ranking; choose another name"
        )
    for refit_every in dict.fromkeys(variant.refit_every for variant in settings.variants if variant.refit_every):
        study.models_by_refit_every[refit_every] = model_entries(settings, folder, refit_every)
    settings.check_nested(study.models)
    _check_chosen_inputs(study)
    _check_measure_names(study)
    _add_reduced_models(study)
    return study


def _check_chosen_inputs(study: Study) -> None:
    """Raise if a model's `use_predictors` or `use_events` names something that the study does not have."""
    for leaf, model_name in study.leaves.items():
        model = leaf.model
        if not isinstance(model, ExogenousModel):
            continue
        for column in model.listed_columns():
            name = exogenous_name(column)
            prefix = column.removesuffix(name)
            known = [exogenous_name(other) for other in study.exogenous_columns if other.startswith(prefix)]
            if name not in known:
                fault = (
                    unknown_name_message("name", name, known) if known else f"it names {name}, but the study has none"
                )
                raise VolgridError(f"model {model_name}: {SETTING_BY_PREFIX[prefix]}: {fault}")


def _check_measure_names(study: Study) -> None:
    """Raise if an asset has a file for a measure that is not standard, and that no estimator names."""
    known = dict.fromkeys([*MEASURE_ROLES, *(estimator.measure for estimator in study.estimators.values())])
    for name in (name for entry in study.assets.values() for name in entry.measures):
        if name not in known:
            raise VolgridError(f"measures: {unknown_name_message('measure', name, known)}")


def _add_reduced_models(study: Study) -> None:
    """Fill in the models without each input, as the key `importance` asks.

    With `true`, every model goes without each predictor and calendar. The models in a list also go without each of
    the terms that they take from the asset's own data, such as HAR's weekly mean.
    """
    importance = study.settings.importance
    names = study.models if importance is True else importance or ()
    for name in names:
        if name not in study.models:
            raise VolgridError(f"importance: {unknown_name_message('model', name, study.models)}")
        study.reduced_models[name] = study.models[name].without_each_input(
            study.exogenous_columns, with_terms=importance is not True
        )
