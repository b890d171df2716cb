"""A model as a study holds it: the walks that it needs, and how they make its forecast."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from volgrid.arrays import Floats
from volgrid.engine.plugins import model_class
from volgrid.engine.walk import Refit, Walk
from volgrid.models.base import Model
from volgrid.models.blend import Blend
from volgrid.models.combining import BANDS, best_so_far, learnt_weights
from volgrid.models.panel import PanelModel
from volgrid.models.pooled import KEPT_SHARE, NETWORK_SHARES, Pooled
from volgrid.models.registry import KINDS

Mixing = Literal["seeds", "equal", "learnt", "tuned", "pooled"]
# Where the tests show no better model, the first of these kinds that a study has is recommended.
DEFAULT_KINDS = ("pooled", "blend")


@dataclass(frozen=True)
class Part:
    name: str
    entrant: "Entrant"


@dataclass(frozen=True)
class Entrant:
    """Plain data, so that a job can score a plug-in's forecasts without running its file.

    `kind` is a registry name, an absolute `file.py:Class`, or the class of the object `given`. `settings` is JSON.
    An entrant with `parts` is their mixture, and has no walk of its own.
    """

    kind: str
    family: str
    settings: str
    refit_every: int
    parts: tuple[Part, ...] = ()
    mixing: Mixing = "seeds"
    is_panel: bool = False
    given: Model | None = field(default=None, compare=False)
    given_id: int = 0

    @classmethod
    def of(cls, model: Model, kind: str | None = None) -> Self:
        """Without a `kind`, the model is an object of the user's."""
        kind = kind or next((name for name, known in KINDS.items() if known is type(model)), None)
        if isinstance(model, Pooled) and model.with_blend:
            network = Part("network", cls._alone(model.model_copy(update={"with_blend": False}), kind))
            parts = network, Part("blend", cls.of(Blend()))
            return replace(cls._alone(model, kind), parts=parts, mixing="pooled")
        members = [cls._alone(member, kind) for member in model.members()]
        if len(members) == 1:
            return members[0]
        return replace(cls._alone(model, kind), parts=tuple(Part(str(i), part) for i, part in enumerate(members, 1)))

    @classmethod
    def _alone(cls, model: Model, kind: str | None) -> Self:
        settings = json.dumps(model.model_dump(mode="json", fallback=None if kind else repr))
        entrant = cls(
            kind or type(model).__name__,
            model.family,
            settings,
            model.refit_every,
            is_panel=isinstance(model, PanelModel),
        )
        return entrant if kind else replace(entrant, given=model, given_id=id(model))

    @property
    def model(self) -> Model:
        return self.given or model_class(self.kind).parse(json.loads(self.settings))

    @property
    def leaves(self) -> list["Entrant"]:
        """The entrants that have walks of their own."""
        return [leaf for part in self.parts for leaf in part.entrant.leaves] or [self]


def preferred_models(models: Mapping[str, Entrant], benchmark: str) -> list[str]:
    """Every model, in the order in which to recommend them without a verdict: the default model first."""
    defaults = [name for kind in DEFAULT_KINDS for name, entrant in models.items() if entrant.kind == kind]
    return list(dict.fromkeys([*defaults, benchmark, *models]))


@dataclass(frozen=True)
class Outcome:
    """An entrant's forecasts on one series. `seeds` are the walks of which they are the mean, or the walk itself.

    `choices` gives, for a tuned model, each row at which it changed its candidate and that candidate's name.
    """

    walk: Walk
    seeds: list[Walk]
    choices: dict[int, str] = field(default_factory=dict)


def assemble(
    entrant: Entrant, series: pd.DataFrame, walk_of: Callable[[Entrant], Walk], is_young: bool = False
) -> Outcome:
    """A young series has fewer than `min_train` periods, so only a panel model forecasts it."""
    if not entrant.parts:
        walk = walk_of(entrant)
        return Outcome(walk, [walk])
    if entrant.mixing == "pooled" and is_young:
        return assemble(entrant.parts[0].entrant, series, walk_of)
    walks = [assemble(part.entrant, series, walk_of, is_young).walk for part in entrant.parts]
    shared = min(len(walk.paths) for walk in walks)
    paths, first = np.array([walk.paths[-shared:] for walk in walks]), len(series) - shared
    weights, records, choices = _weights(entrant, paths, series["variance"].to_numpy()[first:], first)
    shares = np.moveaxis(weights[np.arange(shared) // entrant.refit_every], -1, 0)
    floored = np.logical_or.reduce(np.array([walk.floored[-shared:] for walk in walks]) & (shares > 0))
    # The parts' failed fits still count.
    records += [Refit(r.row, converged=False) for walk in walks for r in walk.records if not r.converged]
    costs = sum(walk.refits for walk in walks), sum(walk.cpu_seconds for walk in walks)
    mixed = Walk((paths * shares).sum(axis=0), floored, costs[0], records, costs[1])
    if entrant.mixing == "pooled":
        # The network alone serves until `blend` begins.
        paths = np.concatenate([walks[0].paths[:-shared], mixed.paths])
        floored = np.concatenate([walks[0].floored[:-shared], floored])
        mixed = replace(mixed, paths=paths, floored=floored, borrowed=walks[0].borrowed)
    return Outcome(mixed, walks if entrant.mixing == "seeds" else [mixed], choices)


def _weights(
    entrant: Entrant, paths: Floats, variance: Floats, first: int
) -> tuple[Floats, list[Refit], dict[int, str]]:
    """The weights by refit, step and part, with the records of learnt ones and the choices among candidates."""
    names, refits = [part.name for part in entrant.parts], np.arange(0, paths.shape[1], entrant.refit_every)
    if entrant.mixing == "tuned":
        best = best_so_far(paths, variance, refits)
        changes = np.flatnonzero(np.diff(best, prepend=-1))
        return np.eye(len(names))[best][:, None], [], {int(first + refits[i]): names[best[i]] for i in changes}
    if entrant.mixing in ("seeds", "equal"):
        return np.full((len(refits), 1, len(names)), 1 / len(names)), [], {}
    if entrant.mixing == "pooled":
        weights = learnt_weights(paths, variance, refits, np.array([(s, 1 - s) for s in NETWORK_SHARES]), KEPT_SHARE)
    else:
        weights = learnt_weights(paths, variance, refits, np.full((len(BANDS), len(names)), 1 / len(names)))
    records = [
        Refit(int(first + row), parameters=dict(zip(names, by_step[0], strict=True)))
        for row, by_step in zip(refits, weights, strict=True)
    ]
    return weights, records, {}
