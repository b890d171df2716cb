"""A model as a study holds it: its settings, and the walks that it needs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import yaml

from volgrid.engine.plugins import model_class
from volgrid.engine.walk import WindowSpec
from volgrid.models.base import ExternalForecasts, Mixing, Model
from volgrid.models.panel import IndependentRefits, PanelModel
from volgrid.models.registry import DEFAULT_KINDS, KINDS
from volgrid.works import Work


@dataclass(frozen=True)
class ModelDescription:
    """What tables say of a model. `changed` names its settings that are not the defaults.

    `ancestors` are the built-in kinds that its class is or extends, the nearest first.
    """

    form: str
    longest_window: int | None
    refit_months: int | None
    changed: tuple[str, ...]
    summary: str
    references: tuple[Work, ...]
    ancestors: tuple[str, ...]
    pretraining_symbols: tuple[str, ...]

    @classmethod
    def of(cls, model: Model) -> Self:
        fields = type(model).model_fields
        changed = tuple(name for name, own in fields.items() if repr(getattr(model, name)) != repr(own.default))
        return cls(
            model.equation_form,
            model.longest_window,
            model.refit_months if isinstance(model, PanelModel) else None,
            changed,
            model.stated_description,
            tuple(model.cited_works),
            tuple(kind for parent in type(model).__mro__ for kind, known in KINDS.items() if known is parent),
            model.pretraining_symbols,
        )


@dataclass(frozen=True)
class ModelSpec:
    """Plain data, so that a job can score a plug-in's forecasts without running its file.

    `kind` is a registry name, an absolute `file.py:Class`, or the class of the object `given`. `settings` is JSON.
    A model spec with `parts` is their mixture, and has no walk of its own. `file` holds forecasts made elsewhere.
    `min_window` is the model's for the default `max_horizon`. With `needs_no_training`, that is all that it needs.
    """

    kind: str
    settings: str
    family: str
    refit_every: int
    min_window: int
    is_panel: bool
    has_own_fits: bool
    trains_network: bool
    file: str | None
    description: ModelDescription
    needs_no_training: bool = False
    parts: tuple[tuple[str, "ModelSpec"], ...] = ()
    mixing: Mixing | None = None
    given: Model | None = field(default=None, compare=False)
    given_id: int = 0

    @classmethod
    def of(cls, model: Model, kind: str | None = None) -> Self:
        """Without a `kind`, the model is an object of the user's. `with_parts` completes a model that is not fitted."""
        kind = kind or next((name for name, known in KINDS.items() if known is type(model)), None)
        spec = cls(
            kind or type(model).__name__,
            json.dumps(model.model_dump(mode="json", fallback=None if kind else repr)),
            model.family,
            model.refit_every,
            model.min_window(WindowSpec.max_horizon),
            isinstance(model, PanelModel),
            model.has_own_fits,
            model.trains_network or model.family == "network",
            model.path if isinstance(model, ExternalForecasts) else None,
            ModelDescription.of(model),
            isinstance(model, IndependentRefits),
            given=None if kind else model,
            given_id=0 if kind else id(model),
        )
        return spec.with_parts({}) if model.has_own_fits else spec

    def with_parts(self, others: Mapping[str, "ModelSpec"]) -> Self:
        """`others` are the study's fitted models."""
        model = self.model
        composition = model.composed_of(list(others))
        if composition is None:
            return self

        def spec_of(part: Model | str) -> ModelSpec:
            if isinstance(part, str):
                return others[part]
            return ModelSpec.of(part, self.kind if type(part) is type(model) and not self.given else None)

        parts = tuple((name, spec_of(part)) for name, part in composition.parts.items())
        return replace(self, parts=parts, mixing=composition.mixing)

    def without(self, among: Sequence[str], with_terms: bool) -> dict[str, "ModelSpec"]:
        """The spec without each input that it uses `among` the study's predictors and calendars, by its column."""
        if self.is_tuned:
            own = {name: part.without(among, False) for name, part in self.parts}
            used = dict.fromkeys(column for reduced in own.values() for column in reduced)
            return {
                c: replace(self, parts=tuple((name, own[name].get(c, part)) for name, part in self.parts)) for c in used
            }
        model = self.model
        models = {name: model.without_input(name, among) for name in among} | (
            model.without_each_term() if with_terms else {}
        )
        return {name: ModelSpec.of(own, None if self.given else self.kind) for name, own in models.items() if own}

    @property
    def model(self) -> Model:
        return self.given or model_class(self.kind).parse(json.loads(self.settings))

    @property
    def leaves(self) -> list["ModelSpec"]:
        """The model specs that have walks of their own."""
        return [leaf for _, part in self.parts for leaf in part.leaves] or [self]

    @property
    def stated_settings(self) -> str:
        """Those that are not the defaults, as a study would write them. A file is named without its folder."""
        if self.is_tuned:
            return f"candidates: [{', '.join(name for name, _ in self.parts)}]"
        values = json.loads(self.settings)
        changed = {
            name: Path(str(values[name])).name if name == "path" else values[name] for name in self.description.changed
        }
        return yaml.safe_dump(changed, default_flow_style=True, sort_keys=False, width=10**6).strip()[1:-1]

    @property
    def learns_from_forecasts(self) -> bool:
        """Whether its weights rest on all of its parts' earlier forecasts."""
        learns = self.mixing is not None and self.mixing.rule in ("learnt", "best")
        return learns or any(part.learns_from_forecasts for _, part in self.parts)

    @property
    def is_users_own(self) -> bool:
        return self.kind not in KINDS or self.kind in ("regressor", "imported")

    @property
    def is_led(self) -> bool:
        return self.mixing is not None and self.mixing.rule == "led"

    @property
    def is_tuned(self) -> bool:
        return self.mixing is not None and self.mixing.rule == "best"


def preferred_models(models: Mapping[str, ModelSpec], benchmark: str) -> list[str]:
    """Every model, in the order in which to recommend them without a verdict: the default model first."""
    # The default was chosen with its trained weights. Without them, a network must earn its place like any other model.
    candidates = {name: spec for name, spec in models.items() if "pretrained" not in spec.description.changed}
    defaults = [name for kind in DEFAULT_KINDS for name, spec in candidates.items() if spec.kind == kind]
    return list(dict.fromkeys([*defaults, benchmark, *models]))
