"""`pooled`: one network for all assets, which ships trained, averaged with each asset's own `blend`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator
from threadpoolctl import threadpool_limits

from volgrid.core.arrays import Floats, Ints
from volgrid.core.errors import VolgridError
from volgrid.core.files import file_digest
from volgrid.core.times import ONE_DAY, Times
from volgrid.models.base import Composition, Fit, Mixing, Seed
from volgrid.models.blend import Blend, roll
from volgrid.models.information import ExogenousModel, UseEvents, is_outside, predictor_names
from volgrid.models.panel import IndependentRefits, Panel
from volgrid.models.pooled.days import KNOWN_STEPS
from volgrid.models.pooled.examples import REACH, Draw, batches, drawn_examples, teachers
from volgrid.models.pooled.inputs import AssetInputs
from volgrid.models.pooled.market import Market
from volgrid.models.pooled.network import BATCH, SPANS, Examples, Lesson, Pass, trained
from volgrid.models.pooled.vintages import SHIPPED, Vintages
from volgrid.models.reversion import reverting
from volgrid.models.smoothing import between_knots

NETWORK_SHARE = 0.65
# Fewer assets than this are no panel to learn from.
LEAST_ASSETS = 10
MOST_EXAMPLES = 300_000
# Going on from a vintage takes this share of the steps.
TUNING_STEPS = 0.05
# More passes than these over few examples would learn their noise.
MOST_PASSES, MOST_TUNING_PASSES = 6, 12
# Of the learning rate: for what a vintage has learnt, and for inputs that it has never seen, such as predictors.
KNOWN_RATE, NEW_RATE = 0.2, 2.5
# Labels count as much as the vintage's forecast once the history has so many periods for each step ahead.
PERIODS_A_STEP = 600
LARGEST_LOG_RATIO = 4.0
UNTRAINED = (
    f"Where the network has neither pretrained weights nor {LEAST_ASSETS} assets to learn from, `blend` forecasts "
    "alone. That needs about 200 periods."
)


@dataclass(frozen=True)
class Plan:
    """One refit: the vintage that it starts from, and the origins of each asset and the steps that it learns from."""

    date: np.datetime64
    vintage: int | None
    is_panel: bool
    origins: int
    steps: int


class Pooled(IndependentRefits, ExogenousModel):
    """A neural network that is pretrained on many assets, averaged with the model `blend`."""

    family = "pooled"
    has_path = True

    with_blend: bool = Field(True, description="Average with `blend`, which gets 35%.")
    pretrained: bool = Field(True, description="Start from trained weights. False learns from the study alone.")
    path: str | None = Field(None, description="Weights from `volgrid train`, in place of those that volgrid ships.")
    steps: int = Field(1500, ge=1, description="The most training steps of a refit. From weights it takes 5%.")
    learning_rate: float = Field(4e-3, gt=0, description="Adam's largest learning rate. From weights, at most 20%.")
    weight_decay: float = Field(0.4, ge=0, description="Adam's decoupled weight decay.")
    sample: int = Field(1500, ge=100, description="The most origins of each asset drawn for a fit, of 300,000 in all.")
    use_events: UseEvents = True
    seed: Seed = 0

    @model_validator(mode="after")
    def _weights_open(self) -> Self:
        if self.path and not self.pretrained:
            raise ValueError("`path` names trained weights, so `pretrained` cannot be false")
        try:
            if self.path:
                Vintages.load(Path(self.path))
        except VolgridError as error:
            raise ValueError(str(error)) from None
        return self

    @property
    def min_periods(self) -> int:
        return 60

    def min_window(self, max_horizon: int) -> int:
        return self.min_periods

    def columns(self, available: Sequence[str]) -> list[str]:
        return [name for name in available if not is_outside(name) or self.chosen([name])]

    @property
    def stated_description(self) -> str:
        learnt = "pretrained on many assets" if self.pretrained else "trained on this study's assets alone"
        return f"A neural network that is {learnt}{', averaged with the model `blend`' if self.with_blend else ''}."

    @property
    def pretraining_symbols(self) -> tuple[str, ...]:
        return Vintages.load(Path(self.path or SHIPPED)).symbols if self.pretrained else ()

    def dependency_versions(self) -> list[str]:
        return [file_digest(Path(self.path or SHIPPED))] if self.pretrained else []

    def composed_of(self, others: Sequence[str]) -> Composition | None:
        blend = Blend(floor=self.floor, use_predictors=self.use_predictors, use_events=self.use_events)
        parts = {"network": self.model_copy(update={"with_blend": False}), "blend": blend}
        return Composition(parts, Mixing("led", lead_share=NETWORK_SHARE)) if self.with_blend else None

    def fit_all(self, panel: Panel, dates: Times) -> list[Fit]:
        vintages = Vintages.load(Path(self.path or SHIPPED))
        plans, fits = [self._plan(panel, date, vintages) for date in dates], []
        if any(plan.origins for plan in plans):
            examples, places = drawn_examples([panel], [Draw(plan.date, plan.origins) for plan in plans], self.seed)
        for i, plan in enumerate(plans):
            weights, record = None, {"examples": len(places[i]) if plan.origins else 0.0}
            if plan.vintage is not None:
                weights, record["vintage"] = vintages.weights[plan.vintage], vintages.dates[plan.vintage].item().year
            if plan.origins:
                weights = self._trained(weights, plan, panel, examples, places[i])
            is_sure = plan.vintage is not None or plan.is_panel
            fits.append(
                Fit(
                    weights,
                    record,
                    note="" if is_sure else UNTRAINED,
                    is_sure=is_sure,
                    is_pretrained=plan.vintage is not None,
                )
            )
        return fits

    def _plan(self, panel: Panel, date: np.datetime64, vintages: Vintages) -> Plan:
        """The vintages are for daily periods, and the network knows nothing of the hours of a session."""
        lengths = [panel.lengths[a] for a in panel if panel.times[a].searchsorted(date, "right") >= self.min_periods]
        vintage = vintages.latest(date) if self.pretrained and all(own == ONE_DAY for own in lengths) else None
        assets = teachers(panel, date)
        is_panel, count = len(assets) >= LEAST_ASSETS and all(own >= ONE_DAY for own in lengths), max(len(assets), 1)
        if vintage is not None and not is_panel and not any(predictor_names(panel[a].columns) for a in assets):
            return Plan(date, vintage, is_panel, 0, 0)
        steps = self.steps if vintage is None else math.ceil(TUNING_STEPS * self.steps)
        # A large panel has more origins than the training would reach, and a small one needs all that it has.
        origins = min(min(steps * BATCH, MOST_EXAMPLES) // count, max(self.sample, 20 * self.sample // count))
        return Plan(date, vintage, is_panel, max(origins, 1), steps)

    def _trained(self, start: NDArray | None, plan: Plan, panel: Panel, examples: Examples, places: Ints) -> NDArray:
        random = np.random.default_rng([self.seed, plan.date.astype("datetime64[D]").view(np.uint64)])
        order = batches(places, plan.steps, MOST_PASSES if start is None else MOST_TUNING_PASSES, random)
        lesson = Lesson(self.learning_rate, self.weight_decay)
        if start is not None:
            known = KNOWN_RATE * min(len(places) / (plan.steps * BATCH), 1) * plan.is_panel
            periods = max(panel.rows_passed(asset, plan.date) for asset in panel)
            trust = periods / (periods + PERIODS_A_STEP * np.mean(SPANS, axis=1))
            lesson = Lesson(self.learning_rate * np.where(start == 0, NEW_RATE, known), self.weight_decay, start, trust)
        with threadpool_limits(1):
            return trained(start, examples, order, lesson, random)

    def summarise(self, panel: Panel) -> Market:
        return Market(panel)

    def forecast_each(
        self, fits: Sequence[Fit], dates: Times, summary: Market, panel: Panel, origins: Mapping[str, Ints]
    ) -> dict[str, Floats]:
        weights, paths = [fit.state.astype(float) for fit in fits], {}
        with threadpool_limits(1):
            for asset, rows in origins.items():
                own = AssetInputs(panel[asset])
                refits = np.searchsorted(dates, panel.times[asset][rows], side="right") - 1
                inputs = summary.inputs(panel, asset, own, rows)
                passes = [Pass.of(weights[i], inputs[refits == i]) for i in np.unique(refits)]
                logs, gates = np.vstack([run.logs for run in passes]), np.vstack([run.gates for run in passes])
                paths[asset] = _paths(own, rows, logs, gates)
        return paths


def _paths(own: AssetInputs, rows: Ints, logs: NDArray, gates: NDArray) -> Floats:
    """A usual day's variance reverts. The days that the network was trained on depart from it, as do events."""
    history, steps = own.history, own.history.max_horizon
    usual = np.einsum("rk,rk->r", gates, own.days.means(rows, [(1, KNOWN_STEPS)])[:, 0])[:, None]
    ratios = between_knots(np.exp(np.minimum(logs + usual, LARGEST_LOG_RATIO)), np.log(SPANS).mean(axis=1), steps)
    singles = reverting(own.level[rows, None] * ratios, own.level, history, rows) * own.events.ahead(rows, steps)
    days = np.column_stack([np.einsum("rk,rk->r", gates, own.days.at(rows, h + 1)) for h in range(min(steps, REACH))])
    singles[:, :REACH] *= np.exp(np.minimum(days - usual, LARGEST_LOG_RATIO))
    return roll(singles, history, rows) if history.estimator.overlaps else singles
