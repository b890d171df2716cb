"""A model as a study holds it: the walks that it needs, and how they make its forecast."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from volgrid.models.base import Model
from volgrid.models.combining import best_so_far, learnt_weights
from volgrid.models.registry import KINDS, model_class
from volgrid.models.walk import Refit, Walk

Mixing = Literal["seeds", "equal", "learnt", "tuned"]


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
    given: Model | None = field(default=None, compare=False)
    given_id: int = 0

    @classmethod
    def of(cls, model: Model, kind: str | None = None) -> Self:
        """Without a `kind`, the model is an object of the user's."""
        kind = kind or next((name for name, known in KINDS.items() if known is type(model)), None)
        members = [cls._alone(member, kind) for member in model.members()]
        if len(members) == 1:
            return members[0]
        return replace(cls._alone(model, kind), parts=tuple(Part(str(i), part) for i, part in enumerate(members, 1)))

    @classmethod
    def _alone(cls, model: Model, kind: str | None) -> Self:
        settings = json.dumps(model.model_dump(mode="json", fallback=None if kind else repr))
        entrant = cls(kind or type(model).__name__, model.family, settings, model.refit_every)
        return entrant if kind else replace(entrant, given=model, given_id=id(model))

    @property
    def model(self) -> Model:
        return self.given or model_class(self.kind).parse(json.loads(self.settings))

    @property
    def leaves(self) -> list["Entrant"]:
        """The entrants that have walks of their own."""
        return [leaf for part in self.parts for leaf in part.entrant.leaves] or [self]


@dataclass(frozen=True)
class Outcome:
    """An entrant's forecasts on one series. `seeds` are the walks of which they are the mean, or the walk itself.

    `choices` gives, for a tuned model, each row at which it changed its candidate and that candidate's name.
    """

    walk: Walk
    seeds: list[Walk]
    choices: dict[int, str] = field(default_factory=dict)


def assemble(entrant: Entrant, series: pd.DataFrame, walk_of: Callable[[Entrant], Walk]) -> Outcome:
    if not entrant.parts:
        walk = walk_of(entrant)
        return Outcome(walk, [walk])
    walks = [assemble(part.entrant, series, walk_of).walk for part in entrant.parts]
    paths, names = np.array([walk.paths for walk in walks]), [part.name for part in entrant.parts]
    count, first = len(walks), len(series) - paths.shape[1]
    variance, refits = series["variance"].to_numpy()[first:], np.arange(0, paths.shape[1], entrant.refit_every)
    weights, choices, records = np.full((len(refits), 1, count), 1 / count), {}, []
    if entrant.mixing == "tuned":
        best = best_so_far(paths, variance, refits)
        weights = np.eye(count)[best][:, None]
        choices = {int(first + refits[i]): names[best[i]] for i in np.flatnonzero(np.diff(best, prepend=-1))}
    elif entrant.mixing == "learnt":
        weights = learnt_weights(paths, variance, refits, weights[0, 0])
        records = [
            Refit(int(first + row), parameters=dict(zip(names, by_step[0], strict=True)))
            for row, by_step in zip(refits, weights, strict=True)
        ]
    shares = np.moveaxis(weights[np.arange(paths.shape[1]) // entrant.refit_every], -1, 0)
    floored = np.logical_or.reduce(np.array([walk.floored for walk in walks]) & (shares > 0))
    # The parts' failed fits still count.
    records += [Refit(r.row, converged=False) for walk in walks for r in walk.records if not r.converged]
    costs = sum(walk.refits for walk in walks), sum(walk.cpu_seconds for walk in walks)
    mixed = Walk((paths * shares).sum(axis=0), floored, costs[0], records, costs[1])
    return Outcome(mixed, walks if entrant.mixing == "seeds" else [mixed], choices)
