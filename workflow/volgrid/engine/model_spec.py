"""A model as a study holds it: plain data that name its class, its settings and, for a composite model, its parts.

`study.model_entries` makes one `ModelSpec` for each model of a study file. A spec is hashable, and can be pickled and
read without running a plug-in's code. So it identifies stored forecasts, and jobs can score and describe a model
through it. The specs without parts are called leaves. Only they are walked (run forward over a series), and `mixing`
combines their forecasts.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import yaml

from volgrid.engine.plugins import model_class
from volgrid.engine.walk import WindowSpec
from volgrid.models.base import Model
from volgrid.models.composition import Mixing
from volgrid.models.panel import IndependentRefits, PanelModel
from volgrid.models.registry import DEFAULT_KINDS, KINDS
from volgrid.works import Work


@dataclass(frozen=True)
class ModelDescription:
    """What the tables, the paper and the report say of a model.

    Attributes
    ----------
    equation_form
        Words that set it apart, if its settings make it another equation than is usual for its kind.
    longest_window
        The most periods that it is fitted on, if it has a limit of its own.
    refit_months
        The calendar months between the refits of a panel model.
    changed_settings
        The names of the settings that differ from their defaults.
    summary
        One line that says what the model is.
    references
        The works that a paper cites for it.
    builtin_kinds
        The built-in kinds that its class is or extends, the nearest first.
    pretraining_symbols
        The symbols of the assets that it was pretrained on.
    """

    equation_form: str
    longest_window: int | None
    refit_months: int | None
    changed_settings: tuple[str, ...]
    summary: str
    references: tuple[Work, ...]
    builtin_kinds: tuple[str, ...]
    pretraining_symbols: tuple[str, ...]


def _describe(model: Model) -> ModelDescription:
    settings = type(model).model_fields
    return ModelDescription(
        equation_form=model.equation_form,
        longest_window=model.longest_window,
        refit_months=model.refit_months if isinstance(model, PanelModel) else None,
        changed_settings=tuple(name for name in settings if repr(getattr(model, name)) != repr(settings[name].default)),
        summary=model.stated_description,
        references=tuple(model.cited_works),
        builtin_kinds=tuple(kind for parent in type(model).__mro__ for kind, cls in KINDS.items() if cls is parent),
        pretraining_symbols=model.pretraining_symbols,
    )


@dataclass(frozen=True)
class ModelSpec:
    """One model of a study, or one part of such a model.

    Attributes
    ----------
    kind
        A name in the registry, an absolute `file.py:Class`, or the name of the class of `model_object`.
    settings
        All of the model's settings, as JSON.
    family, refit_every, has_own_fits, trains_network
        These are copied from the `Model`. Combinations and imported forecasts have no fits of their own.
    min_window
        The fewest periods that it can be trained on, for the default `max_horizon`.
    is_panel
        Whether it is fitted on all assets at once.
    path
        The file or folder that its setting `path` names, such as its weights or its imported forecasts.
    needs_no_training
        Whether it can forecast an asset from `min_window` periods alone, as a pretrained model can.
    parts, mixing
        The named parts of a composite model, and the rule that weighs them.
    model_object, object_id
        A model that the user passed as a Python object, and its `id`. Specs compare by the id, and not by the object.
    """

    kind: str
    settings: str
    family: str
    refit_every: int
    min_window: int
    is_panel: bool
    has_own_fits: bool
    trains_network: bool
    path: str | None
    description: ModelDescription
    needs_no_training: bool = False
    parts: tuple[tuple[str, "ModelSpec"], ...] = ()
    mixing: Mixing | None = None
    model_object: Model | None = field(default=None, compare=False)
    object_id: int = 0

    @classmethod
    def from_model(cls, model: Model, kind: str | None = None) -> Self:
        """Return the spec of a model. If it is not built in and no `kind` is given, the spec holds the object itself.

        A combination's parts are other models of the study, so the caller must add them through `with_parts`.
        """
        kind = kind or next((name for name, builtin in KINDS.items() if builtin is type(model)), None)
        spec = cls(
            kind=kind or type(model).__name__,
            settings=json.dumps(model.model_dump(mode="json", fallback=None if kind else repr)),
            family=model.family,
            refit_every=model.refit_every,
            min_window=model.min_window(WindowSpec.max_horizon),
            is_panel=isinstance(model, PanelModel),
            has_own_fits=model.has_own_fits,
            trains_network=model.trains_network or model.family == "network",
            path=getattr(model, "path", None) if model.has_path else None,
            description=_describe(model),
            needs_no_training=isinstance(model, IndependentRefits),
            model_object=None if kind else model,
            object_id=0 if kind else id(model),
        )
        return spec.with_parts({}) if model.has_own_fits else spec

    def with_parts(self, fitted_models: Mapping[str, "ModelSpec"]) -> Self:
        """Return the spec with its parts, if it has any. A part may be the name of one of the study's fitted models."""
        model = self.model
        composition = model.composed_of(list(fitted_models))
        if composition is None:
            return self

        def spec_of(part: Model | str) -> ModelSpec:
            if isinstance(part, str):
                return fitted_models[part]
            return ModelSpec.from_model(
                part, self.kind if type(part) is type(model) and not self.model_object else None
            )

        parts = tuple((name, spec_of(part)) for name, part in composition.parts.items())
        return replace(self, parts=parts, mixing=composition.mixing)

    def without_each_input(self, columns: Sequence[str], with_terms: bool) -> dict[str, "ModelSpec"]:
        """Return, by input, the spec of this model without that one input. The table `importance` compares them.

        The inputs are those of the `columns` (the study's predictors and calendars) that the model uses. With
        `with_terms`, they include the terms that it takes from the asset itself, except in a tuned model.
        """
        if self.is_tuned:
            reduced = {name: part.without_each_input(columns, with_terms=False) for name, part in self.parts}
            used_columns = dict.fromkeys(column for specs in reduced.values() for column in specs)
            return {
                column: replace(self, parts=tuple((name, reduced[name].get(column, part)) for name, part in self.parts))
                for column in used_columns
            }
        model = self.model
        models = {column: model.without_input(column, columns) for column in columns}
        if with_terms:
            models |= model.without_each_term()
        kind = None if self.model_object else self.kind
        return {name: ModelSpec.from_model(smaller, kind) for name, smaller in models.items() if smaller}

    @property
    def model(self) -> Model:
        """The model itself. For a plug-in, this runs the user's file."""
        return self.model_object or model_class(self.kind).parse(json.loads(self.settings))

    @property
    def leaves(self) -> list["ModelSpec"]:
        """The specs without parts that this model consists of, at any depth. A spec without parts is its own leaf."""
        return [leaf for _, part in self.parts for leaf in part.leaves] or [self]

    @property
    def changed_settings_text(self) -> str:
        """The settings that are not the defaults, as one line of YAML. A file is named without its folder."""
        if self.is_tuned:
            return f"candidates: [{', '.join(name for name, _ in self.parts)}]"
        values = json.loads(self.settings)
        changed = {
            name: Path(str(values[name])).name if name == "path" else values[name]
            for name in self.description.changed_settings
        }
        return one_line_yaml(changed, sort_keys=False)[1:-1]

    @property
    def learns_from_forecasts(self) -> bool:
        """Whether its weights, or those of a part, depend on all earlier forecasts, so that none can be skipped."""
        learns = self.mixing is not None and self.mixing.rule in ("learnt", "best")
        return learns or any(part.learns_from_forecasts for _, part in self.parts)

    @property
    def is_imported(self) -> bool:
        """Whether its forecasts were made elsewhere, and are read from the file at `path`."""
        return "imported" in self.description.builtin_kinds

    @property
    def is_user_supplied(self) -> bool:
        """Whether the user supplied it, as a plug-in, an object, a regressor or imported forecasts."""
        return self.kind not in KINDS or self.kind in ("regressor", "imported")

    @property
    def is_led(self) -> bool:
        """Whether it mixes two parts in fixed shares, of which the first forecasts alone until the second can begin."""
        return self.mixing is not None and self.mixing.rule == "led"

    @property
    def is_tuned(self) -> bool:
        """Whether its parts are candidates, among which it chooses the best so far."""
        return self.mixing is not None and self.mixing.rule == "best"


def one_line_yaml(settings: dict[str, object], sort_keys: bool) -> str:
    """Return settings as in `{lags: [1, 5], floor: 0.2}`."""
    return yaml.safe_dump(settings, default_flow_style=True, sort_keys=sort_keys, width=10**6).strip()


def preferred_models(models: Mapping[str, ModelSpec], benchmark: str) -> list[str]:
    """Return the models' names in the order in which to recommend them when no test can tell them apart.

    The default models come first, then the benchmark, and then the others in the study's order.
    """
    # The default was chosen with its trained weights. Without them, a network gets no preference.
    eligible = {name: spec for name, spec in models.items() if "pretrained" not in spec.description.changed_settings}
    defaults = [name for kind in DEFAULT_KINDS for name, spec in eligible.items() if spec.kind == kind]
    return list(dict.fromkeys([*defaults, benchmark, *models]))
