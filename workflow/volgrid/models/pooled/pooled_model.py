"""The model `pooled`: one pretrained network for all assets, averaged with each asset's own `blend`.

A refit starts from the *vintage* of its date, which is the set of shipped weights that was trained only on earlier
years. If the study has enough assets, or predictors, the refit trains those weights a little further. Without a
vintage, it trains the network from nothing. docs/models.md describes the model as users see it.
"""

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
from volgrid.models.base import Fit
from volgrid.models.blend import Blend
from volgrid.models.composition import Composition, Mixing
from volgrid.models.exogenous import ExogenousModel, predictor_names
from volgrid.models.panel import IndependentRefits, Panel
from volgrid.models.path_building import interpolate_knots, to_estimator_paths
from volgrid.models.pooled.adam import BATCH_SIZE, MAX_PASSES, TrainingSettings, shuffled_batches, train_network
from volgrid.models.pooled.asset_inputs import AssetInputs
from volgrid.models.pooled.day_inputs import KNOWN_STEPS
from volgrid.models.pooled.examples import LAST_TRAINED_STEP, SampleRequest, draw_examples, training_assets
from volgrid.models.pooled.market_inputs import MarketSummary
from volgrid.models.pooled.network import SPAN_MIDPOINTS, SPANS, ForwardPass, PooledExamples
from volgrid.models.pooled.vintages import LEARNING_RATE, SHIPPED_WEIGHTS, WEIGHT_DECAY, Vintages
from volgrid.models.reversion import revert_to_long_run
from volgrid.models.setting_types import Seed, UseEvents

# The network's weight in the forecast. The rest goes to `blend`, which guards against an asset unlike any in training.
NETWORK_SHARE = 0.65
# A newly listed asset is forecast from this many periods on. The network needs only its recent means, not a fit on it.
MIN_PERIODS = 60
# With fewer assets than this, a study has too little variety to train the network or to improve a vintage.
MIN_TRAINING_ASSETS = 10
# A refit draws at most this many examples, which bounds the memory.
MAX_EXAMPLES = 300_000
# A panel of fewer assets than this draws more origins from each, to get as many examples as a panel of this size.
FULL_SAMPLE_ASSETS = 20
# Fine-tuning a vintage takes this share of the setting `steps`, since the weights start near their optimum.
FINE_TUNING_STEP_SHARE = 0.05
# Fine-tuning sees each example at most this many times. More passes over few examples would learn their noise.
MAX_FINE_TUNING_PASSES = 12
# In fine-tuning, the weights that the vintage has learnt get this share of the learning rate, to change little.
LEARNT_RATE_SHARE = 0.2
# The weights of inputs that the vintage never saw, such as predictors, start at zero and get this multiple of the rate.
NEW_RATE_MULTIPLE = 2.5
# In fine-tuning, an outcome weighs as much as the vintage's forecast once the history has this many periods for each
# step ahead. So a short history, or a far step, moves the weights less.
EQUAL_WEIGHT_PERIODS_PER_STEP = 600
# The network's log ratios are capped here, at about 55 times the level, in case it extrapolates wildly.
MAX_LOG_RATIO = 4.0
UNTRAINED_NOTE = (
    f"Where the network has neither pretrained weights nor {MIN_TRAINING_ASSETS} assets to learn from, "
    "`blend` forecasts alone. That needs about 200 periods."
)


@dataclass(frozen=True)
class RefitPlan:
    """What one refit is to do.

    Attributes
    ----------
    date : datetime64
    vintage : int or None
        The index of the vintage that the refit starts from, or None if it starts from random weights.
    has_enough_assets : bool
        Whether the study has enough assets, with periods of a day or longer, to train the whole network.
    origins_per_asset : int
        The most examples to draw from each asset. 0 means that the vintage is used as it is.
    steps : int
        The most steps of training.
    """

    date: np.datetime64
    vintage: int | None
    has_enough_assets: bool
    origins_per_asset: int
    steps: int


class Pooled(IndependentRefits, ExogenousModel):
    """A neural network that is pretrained on many assets, averaged with the model `blend`.

        forecast[t+h] = 0.65 level[t] exp(network_h(inputs[t])) + 0.35 blend[t+h]

    The level is the asset's recent mean variance. At far steps, the network's part reverts to the long-run level.
    """

    family = "pooled"
    has_path = True

    with_blend: bool = Field(default=True, description="Average with `blend`, which gets 35%.")
    pretrained: bool = Field(default=True, description="Start from trained weights. False learns from the study alone.")
    path: str | None = Field(
        default=None, description="Weights from `volgrid train`, in place of those that volgrid ships."
    )
    steps: int = Field(default=1500, ge=1, description="The most training steps of a refit. From weights it takes 5%.")
    learning_rate: float = Field(
        default=LEARNING_RATE, gt=0, description="Adam's largest learning rate. From weights, at most 20%."
    )
    weight_decay: float = Field(default=WEIGHT_DECAY, ge=0, description="Adam's decoupled weight decay.")
    sample: int = Field(
        default=1500, ge=100, description="The most origins of each asset drawn for a fit, of 300,000 in all."
    )
    use_events: UseEvents = True
    seed: Seed = 0

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.path and not self.pretrained:
            raise ValueError("`path` names trained weights, so `pretrained` cannot be false")
        if self.path:
            try:
                Vintages.load(Path(self.path))
            except VolgridError as error:
                # pydantic reports only a ValueError as a fault of the settings.
                raise ValueError(str(error)) from None
        return self

    @property
    def _weights_file(self) -> Path:
        return Path(self.path or SHIPPED_WEIGHTS)

    @property
    def min_periods(self) -> int:
        return MIN_PERIODS

    def min_window(self, max_horizon: int) -> int:
        return self.min_periods

    def columns(self, available: Sequence[str]) -> list[str]:
        return self.without_unchosen(available)

    @property
    def stated_description(self) -> str:
        training = "pretrained on many assets" if self.pretrained else "trained on this study's assets alone"
        averaging = ", averaged with the model `blend`" if self.with_blend else ""
        return f"A neural network that is {training}{averaging}."

    @property
    def pretraining_symbols(self) -> tuple[str, ...]:
        return Vintages.load(self._weights_file).symbols if self.pretrained else ()

    def dependency_versions(self) -> list[str]:
        return [file_digest(self._weights_file)] if self.pretrained else []

    def composed_of(self, others: Sequence[str]) -> Composition | None:
        """Have the network and `blend` run as separate models, and then mixed. The methods below run the network."""
        blend = Blend(floor=self.floor, use_predictors=self.use_predictors, use_events=self.use_events)
        parts = {"network": self.model_copy(update={"with_blend": False}), "blend": blend}
        return Composition(parts, Mixing("led", lead_share=NETWORK_SHARE)) if self.with_blend else None

    def fit_all(self, panel: Panel, dates: Times) -> list[Fit]:
        """Return a fit for each date, whose state is the network's flat weights."""
        vintages = Vintages.load(self._weights_file)
        plans = [self._plan(panel, date, vintages) for date in dates]
        if any(plan.origins_per_asset for plan in plans):
            requests = [SampleRequest(plan.date, plan.origins_per_asset) for plan in plans]
            examples, samples = draw_examples([panel], requests, self.seed)
        fits = []
        for i, plan in enumerate(plans):
            weights = None
            parameters = {"examples": 0.0}
            if plan.vintage is not None:
                weights = vintages.weights[plan.vintage]
                parameters["vintage"] = vintages.dates[plan.vintage].item().year
            if plan.origins_per_asset:
                weights = self._train(weights, plan, panel, examples, samples[i])
                parameters["examples"] = len(samples[i])
            is_pretrained = plan.vintage is not None
            can_forecast = is_pretrained or plan.has_enough_assets
            note = "" if can_forecast else UNTRAINED_NOTE
            fits.append(Fit(weights, parameters, note=note, is_reliable=can_forecast, is_pretrained=is_pretrained))
        return fits

    def _plan(self, panel: Panel, date: np.datetime64, vintages: Vintages) -> RefitPlan:
        period_lengths = [
            panel.period_lengths[asset]
            for asset in panel
            if panel.times[asset].searchsorted(date, "right") >= self.min_periods
        ]
        # The vintages were trained on daily periods, and the network has no input for the hour of a session.
        is_daily = all(length == ONE_DAY for length in period_lengths)
        vintage = vintages.latest_index(date) if self.pretrained and is_daily else None
        assets = training_assets(panel, date)
        has_enough_assets = len(assets) >= MIN_TRAINING_ASSETS and all(length >= ONE_DAY for length in period_lengths)
        # With few assets, all that can be added to a vintage is the effect of predictors.
        if (
            vintage is not None
            and not has_enough_assets
            and not any(predictor_names(panel[asset].columns) for asset in assets)
        ):
            return RefitPlan(date, vintage, has_enough_assets, origins_per_asset=0, steps=0)
        steps = self.steps if vintage is None else math.ceil(FINE_TUNING_STEP_SHARE * self.steps)
        # A large panel has more origins than the training would reach, and a small panel needs all its origins.
        asset_count = max(len(assets), 1)
        reachable = min(steps * BATCH_SIZE, MAX_EXAMPLES) // asset_count
        wanted = max(self.sample, FULL_SAMPLE_ASSETS * self.sample // asset_count)
        return RefitPlan(date, vintage, has_enough_assets, max(min(reachable, wanted), 1), steps)

    def _train(
        self, start: NDArray | None, plan: RefitPlan, panel: Panel, examples: PooledExamples, sample: Ints
    ) -> NDArray:
        """Train on the examples at the positions `sample`, from a vintage's weights `start` or from random ones."""
        random = np.random.default_rng([self.seed, plan.date.astype("datetime64[D]").view(np.uint64)])
        batches = shuffled_batches(sample, plan.steps, MAX_PASSES if start is None else MAX_FINE_TUNING_PASSES, random)
        settings = TrainingSettings(self.learning_rate, self.weight_decay)
        if start is not None:
            # What the vintage has learnt changes less if examples must be repeated, and not at all with few assets.
            distinct_share = min(len(sample) / (plan.steps * BATCH_SIZE), 1)
            learnt_rate = LEARNT_RATE_SHARE * distinct_share if plan.has_enough_assets else 0.0
            periods = max(panel.published_row_count(asset, plan.date) for asset in panel)
            settings = TrainingSettings(
                learning_rate=self.learning_rate * np.where(start == 0, NEW_RATE_MULTIPLE, learnt_rate),
                weight_decay=self.weight_decay,
                prior_weights=start,
                label_shares=periods / (periods + EQUAL_WEIGHT_PERIODS_PER_STEP * SPAN_MIDPOINTS),
            )
        # Sums over several threads would differ in their last bits.
        with threadpool_limits(1):
            return train_network(start, examples, batches, settings, random)

    def summarise(self, panel: Panel) -> MarketSummary:
        return MarketSummary(panel)

    def forecast_each(
        self, fits: Sequence[Fit], dates: Times, summary: MarketSummary, panel: Panel, origins: Mapping[str, Ints]
    ) -> dict[str, Floats]:
        weights = [fit.state.astype(float) for fit in fits]
        paths = {}
        with threadpool_limits(1):
            for asset, rows in origins.items():
                asset_inputs = AssetInputs(panel[asset])
                inputs = summary.network_inputs(panel, asset, asset_inputs, rows)
                refit_of_row = np.searchsorted(dates, panel.times[asset][rows], side="right") - 1
                passes = [ForwardPass.of(weights[i], inputs[refit_of_row == i]) for i in np.unique(refit_of_row)]
                intercepts = np.vstack([forward.intercepts for forward in passes])
                day_coefficients = np.vstack([forward.day_coefficients for forward in passes])
                paths[asset] = _paths(asset_inputs, rows, intercepts, day_coefficients)
        return paths


def _paths(asset_inputs: AssetInputs, origins: Ints, intercepts: NDArray, day_coefficients: NDArray) -> Floats:
    """Turn the network's outputs into variances, of shape (origins, max_horizon).

    The path of an average day is interpolated between the network's spans of steps, and reverts to the long-run
    level. It is then multiplied by the factors of scheduled events and, up to the last trained step, by the effect of
    each day's weekday, date and seasonal lags.
    """
    history = asset_inputs.history
    steps = history.max_horizon

    def day_effect(day_inputs: Floats) -> Floats:
        return np.einsum("ok,ok->o", day_coefficients, day_inputs)

    average_effect = day_effect(asset_inputs.days.span_means(origins, [(1, KNOWN_STEPS)])[:, 0])[:, None]
    span_ratios = np.exp(np.minimum(intercepts + average_effect, MAX_LOG_RATIO))
    ratios = interpolate_knots(span_ratios, np.log(SPANS).mean(axis=1), steps)
    paths = revert_to_long_run(asset_inputs.level[origins, None] * ratios, asset_inputs.level, history, origins)
    paths = paths * asset_inputs.events.factors_ahead(origins, steps)
    trained_steps = range(1, min(steps, LAST_TRAINED_STEP) + 1)
    day_effects = np.column_stack([day_effect(asset_inputs.days.at_step(origins, step)) for step in trained_steps])
    paths[:, :LAST_TRAINED_STEP] *= np.exp(np.minimum(day_effects - average_effect, MAX_LOG_RATIO))
    return to_estimator_paths(paths, history, origins)
