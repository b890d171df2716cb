"""`pooled`: one network for all assets, combined with each asset's own `blend`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from volgrid.arrays import Floats, Ints, ahead, running_mean
from volgrid.models.base import Composition, Fit, Mixing, Seed, steady
from volgrid.models.blend import Blend, roll, towards_mean
from volgrid.models.information import Informed, UseEvents, is_outside
from volgrid.models.panel import Panel, PanelModel
from volgrid.models.pooled.inputs import AssetInputs
from volgrid.models.pooled.market import MARKET_INPUTS, Market

WARMUP = 30
MOST_EXAMPLES = 300_000
# The network's weight beside `blend` in each band of steps before any is learnt, and the part of that which learning
# never moves. Far ahead, the past holds too few separate crises to teach a network much.
NETWORK_SHARES, KEPT_SHARE = (0.7, 0.55, 0.4), 0.5
# One outcome counts as at most this many times the level, with any event's share.
LABEL_LIMIT = 60.0
LARGEST_LOG_RATIO = 4.0
# All assets share the market's state, so the network could learn dates from it. Noise in training prevents that.
MARKET_NOISE = 0.35


@dataclass(frozen=True)
class Weights:
    """The outputs are one for each step, then one gate for each input that differs by step.

    `direct` is the linear path beside the two hidden layers.
    """

    first: Floats
    first_bias: Floats
    second: Floats
    second_bias: Floats
    last: Floats
    last_bias: Floats
    direct: Floats

    def log_ratios(self, inputs: Floats, by_step: Floats) -> Floats:
        """The network in NumPy, so that forecasting needs no TensorFlow. Shape (rows, steps)."""
        hidden = _swish(_swish(inputs @ self.first + self.first_bias) @ self.second + self.second_bias)
        outputs, steps = hidden @ self.last + self.last_bias + inputs @ self.direct, by_step.shape[1]
        gated = np.einsum("rk,rsk->rs", outputs[:, steps:], by_step)
        return np.asarray(outputs[:, :steps] + gated + by_step[:, :, -1])


def _swish(values: Floats) -> Floats:
    return values * (1 + np.tanh(values / 2)) / 2


class Pooled(PanelModel, Informed):
    """The recommended model for a panel: one network for all assets, combined with each asset's own `blend`."""

    family = "pooled"
    trains_network = True

    with_blend: bool = Field(True, description="Combine with `blend` by weights learnt from past errors.")
    steps: int = Field(1500, ge=1, description="The most training steps of the first fit. A refit takes half.")
    learning_rate: float = Field(4e-3, gt=0, description="Adam's largest learning rate.")
    weight_decay: float = Field(0.4, ge=0, description="Adam's decoupled weight decay.")
    sample: int = Field(1500, ge=100, description="The most origins of each asset drawn for a fit, of 300,000 in all.")
    use_events: UseEvents = True
    seed: Seed = 0

    @property
    def min_periods(self) -> int:
        return 60

    def min_window(self, max_horizon: int) -> int:
        return WARMUP + max_horizon + 30

    def columns(self, available: Sequence[str]) -> list[str]:
        return [name for name in available if not is_outside(name) or self.chosen([name])]

    def composed_of(self, others: Sequence[str]) -> Composition | None:
        blend = Blend(floor=self.floor, use_predictors=self.use_predictors, use_events=self.use_events)
        parts = {"network": self.model_copy(update={"with_blend": False}), "blend": blend}
        priors = tuple((share, 1 - share) for share in NETWORK_SHARES)
        return Composition(parts, Mixing("learnt", priors, KEPT_SHARE, first_leads=True)) if self.with_blend else None

    def fit(self, panel: Panel, previous: Fit | None) -> Fit:  # type: ignore[override]
        from volgrid.models.pooled.panel_trainer import train

        random = np.random.default_rng([self.seed, sum(map(len, panel.values()))])
        inputs, by_step, labels = _gathered(self._examples(panel, random), max(MOST_EXAMPLES, len(panel)))
        weights = train(self, previous.state if previous else None, inputs, by_step, labels, random)
        converged = all(np.isfinite(values).all() for values in weights)
        return Fit(Weights(*weights), {"examples": len(labels)}, converged)

    def _examples(self, panel: Panel, random: np.random.Generator) -> Iterator[list[NDArray[np.float32]]]:
        """For a sample of each asset's origins: the inputs, the inputs that differ by step, and the labels."""
        market = Market(panel)
        # A large panel has more origins than the training would reach.
        drawn = min(max(self.sample, 20 * self.sample // len(panel)), max(MOST_EXAMPLES // len(panel), 1))
        for asset, history in panel.items():
            steps = history.max_horizon
            if len(rows := np.arange(WARMUP, len(history) - steps)):
                own, rows = AssetInputs(history), np.sort(random.permutation(rows)[:drawn])
                by_step = own.by_step(rows)
                labels = ahead(history.column("single"), steps)[rows] / own.level[rows, None]
                labels = np.minimum(labels, LABEL_LIMIT * np.exp(by_step[:, :, -1]))
                inputs = market.inputs(asset, own, rows)
                inputs[:, -MARKET_INPUTS:] += MARKET_NOISE * random.standard_normal((len(rows), MARKET_INPUTS))
                yield [steady(part, 2.0**-10).astype(np.float32) for part in (inputs, by_step, labels)]

    def forecast(  # type: ignore[override]
        self, fit: Fit, panel: Panel, origins: Mapping[str, Ints]
    ) -> Mapping[str, Floats]:
        market, paths = Market(panel), {}
        for asset, rows in origins.items():
            own = AssetInputs(history := panel[asset])
            by_step = own.by_step(rows)
            logs = fit.state.log_ratios(market.inputs(asset, own, rows), by_step)
            singles = own.level[rows, None] * np.exp(np.minimum(logs, LARGEST_LOG_RATIO))
            singles = towards_mean(singles, running_mean(own.target)[rows, None] * np.exp(by_step[:, :, -1]))
            paths[asset] = roll(singles, history, rows) if history.estimator.overlaps else singles
        return paths


def _gathered(parts: Iterator[list[NDArray[np.float32]]], most: int) -> list[NDArray]:
    """Each array of the parts, joined as they come. Rows that stay empty take no memory."""
    joined: list[NDArray] = []
    count = 0
    for part in parts:
        joined = joined or [np.empty((most, *values.shape[1:]), np.float32) for values in part]
        for whole, values in zip(joined, part, strict=True):
            whole[count : count + len(values)] = values
        count += len(part[0])
    return [whole[:count] for whole in joined]
