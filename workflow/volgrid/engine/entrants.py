"""A model as a study holds it: its settings, and the walks that it needs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from volgrid.engine.plugins import model_class
from volgrid.engine.walk import Protocol
from volgrid.models.base import Mixing, Model, Recorded
from volgrid.models.panel import PanelModel
from volgrid.models.registry import DEFAULT_KINDS, KINDS


@dataclass(frozen=True)
class Entrant:
    """Plain data, so that a job can score a plug-in's forecasts without running its file.

    `kind` is a registry name, an absolute `file.py:Class`, or the class of the object `given`. `settings` is JSON.
    An entrant with `parts` is their mixture, and has no walk of its own. `file` holds forecasts made elsewhere.
    `min_window` is the model's for the default `max_horizon`.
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
    parts: tuple[tuple[str, "Entrant"], ...] = ()
    mixing: Mixing | None = None
    given: Model | None = field(default=None, compare=False)
    given_id: int = 0

    @classmethod
    def of(cls, model: Model, kind: str | None = None) -> Self:
        """Without a `kind`, the model is an object of the user's. `with_parts` completes a model that is not fitted."""
        kind = kind or next((name for name, known in KINDS.items() if known is type(model)), None)
        entrant = cls(
            kind or type(model).__name__,
            json.dumps(model.model_dump(mode="json", fallback=None if kind else repr)),
            model.family,
            model.refit_every,
            model.min_window(Protocol.max_horizon),
            isinstance(model, PanelModel),
            model.has_own_fits,
            model.trains_network or model.family == "network",
            model.path if isinstance(model, Recorded) else None,
            given=None if kind else model,
            given_id=0 if kind else id(model),
        )
        return entrant.with_parts({}) if model.has_own_fits else entrant

    def with_parts(self, others: Mapping[str, "Entrant"]) -> Self:
        """`others` are the study's fitted models."""
        model = self.model
        composition = model.composed_of(list(others))
        if composition is None:
            return self

        def entrant_of(part: Model | str) -> Entrant:
            if isinstance(part, str):
                return others[part]
            return Entrant.of(part, self.kind if type(part) is type(model) and not self.given else None)

        parts = tuple((name, entrant_of(part)) for name, part in composition.parts.items())
        return replace(self, parts=parts, mixing=composition.mixing)

    @property
    def model(self) -> Model:
        return self.given or model_class(self.kind).parse(json.loads(self.settings))

    @property
    def leaves(self) -> list["Entrant"]:
        """The entrants that have walks of their own."""
        return [leaf for _, part in self.parts for leaf in part.leaves] or [self]

    @property
    def is_tuned(self) -> bool:
        return self.mixing is not None and self.mixing.rule == "best"


def preferred_models(models: Mapping[str, Entrant], benchmark: str) -> list[str]:
    """Every model, in the order in which to recommend them without a verdict: the default model first."""
    defaults = [name for kind in DEFAULT_KINDS for name, entrant in models.items() if entrant.kind == kind]
    return list(dict.fromkeys([*defaults, benchmark, *models]))
