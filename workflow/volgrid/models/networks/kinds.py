"""`Network`, the base class of the Keras models: their shared settings, and how they are fitted and refitted.

A subclass, in `architectures` or in a plug-in, defines only its encoder. `network_transform` prepares the inputs and
labels, and `trainer` runs TensorFlow. `trainer` is imported only inside the methods that need it, so that reading a
study does not load TensorFlow.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveInt

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import Fit, History, in_sample_correction
from volgrid.models.composition import Composition, Mixing
from volgrid.models.exogenous import ExogenousModel, late_predictor_note
from volgrid.models.networks.network_transform import NetworkTransform, Scaling, TrainingLoss
from volgrid.models.setting_types import RefitEvery, RefitGrowth, UseEvents, UsePredictors

# The smallest window has this many origins for training and validation together, about one batch.
MIN_NETWORK_ORIGINS = 60


@dataclass(frozen=True)
class TrainingState:
    """Everything that training continues from, as plain arrays that can be pickled.

    Attributes
    ----------
    weights : ndarray
        All the trainable weights, in one flat array.
    optimizer : list of ndarray
        The optimiser's variables.
    non_trainable : list of ndarray
        The layers' other variables, such as dropout's seeds and a batch normalisation's means.
    shuffle_state : dict
        The state of the random generator that orders the examples.
    """

    weights: Floats
    optimizer: list[Any]
    non_trainable: list[Any]
    shuffle_state: Any


@dataclass(frozen=True)
class NetworkState:
    """A fitted network. `corrections` are each step's factor from exp(log forecast) to a mean, under `log_mse`."""

    training: TrainingState
    transform: NetworkTransform
    corrections: Floats | float = 1.0


class Network(ExogenousModel):
    """An encoder of the last `lookback` periods, and a head with one output for each step ahead.

        outputs = head(encode(sequences), context)

    The sequences hold the log variances and the returns, relative to the recent mean variance. The context holds
    HAR-like means and any predictors. By default, output h is proportional to the log ratio of the variance h steps
    ahead to a linear forecast.
    """

    family = "network"
    trains_network = True
    leaves_events_to_harness = True

    refit_every: RefitEvery = 252
    refit_growth: RefitGrowth = 0.05
    lookback: int = Field(default=120, ge=3, le=1000, description="Periods in the input sequence.")
    use_returns: bool = Field(default=True, description="Give the network the signed returns too, if there are any.")
    use_predictors: UsePredictors = False
    use_events: UseEvents = False
    scaling: Scaling = Field(
        default="relative", description="Centre on the recent level, or scale by the training window."
    )
    loss: TrainingLoss = Field(
        default="qlike", description="The training loss. `mse` works on levels, the others on logs."
    )
    correction: bool = Field(default=True, description="Under `log_mse`, correct exp(log forecast) to a mean.")
    dense: tuple[PositiveInt, ...] = Field(
        default=(), description="Sizes of LeakyReLU layers between encoder and head."
    )
    dropout: float = Field(default=0.2, ge=0, lt=1, description="Dropout on the encoder's output.")
    learning_rate: float = Field(default=4e-3, gt=0, description="Adam's learning rate.")
    weight_decay: float = Field(default=0.3, ge=0, description="Adam's decoupled weight decay.")
    clip_norm: float | None = Field(default=5.0, gt=0, description="The largest gradient norm; null for no limit.")
    averaging: float = Field(default=0.98, ge=0, lt=1, description="Momentum of the weight average; 0 turns it off.")
    batch_size: int = Field(default=64, ge=1, le=4096, description="Sequences in a batch.")
    epochs: int = Field(default=25, ge=0, description="The most epochs of a fit from fresh weights.")
    epoch_size: PositiveInt | None = Field(
        default=2048, description="The sequences drawn for an epoch; null for each once."
    )
    short_windows: bool = Field(
        default=True,
        description="Train alike on any length of window: start from a linear forecast, fill each epoch, and keep "
        "nearer to that start the shorter the window is. False is for replication.",
    )
    warm_start: bool = Field(default=True, description="Continue each refit from the last weights.")
    refit_epochs: int = Field(default=2, ge=0, description="The most epochs of a refit that continues.")
    validation: float = Field(default=0.15, ge=0, le=0.5, description="The window's last share, held out; 0 for none.")
    max_validation: int = Field(default=252, ge=1, description="The most periods held out.")
    patience: int = Field(
        default=5, ge=1, description="Epochs with no better validation (else training) loss before stopping."
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="The first random seed.")
    seeds: int = Field(default=1, ge=1, le=100, description="Seeds to train. The forecast is their mean.")

    def encode(self, sequences: Any) -> Any:
        """Apply new Keras layers to a tensor of shape (batch, lookback, channels), and return (batch, features)."""
        raise NotImplementedError

    @property
    def warmup(self) -> int:
        return self.lookback - 1

    def min_window(self, max_horizon: int) -> int:
        # One horizon is lost at the window's end, and one between training and validation.
        return self.warmup + 2 * max_horizon + MIN_NETWORK_ORIGINS

    def stated_inputs(self, columns: Iterable[str]) -> list[str]:
        return super().stated_inputs(name for name in columns if self.use_returns or name != "return")

    def without_each_term(self) -> dict[str, Self]:
        return {"returns": self.model_copy(update={"use_returns": False})} if self.use_returns else {}

    def composed_of(self, others: Sequence[str]) -> Composition | None:
        """With several `seeds`, the model is the mean of one network for each seed."""
        parts = {str(i + 1): self.model_copy(update={"seed": self.seed + i, "seeds": 1}) for i in range(self.seeds)}
        return Composition(parts, Mixing("seeds")) if self.seeds > 1 else None

    def split(self, history: History) -> tuple[Ints, Ints]:
        """Return the training origins and the later validation origins, with a gap so that they share no outcome."""
        origins = np.arange(self.warmup, len(history) - history.max_horizon)
        validation_count = min(int(self.validation * len(origins)), self.max_validation)
        if not validation_count:
            return origins, origins[:0]
        training_count = max(len(origins) - validation_count - history.max_horizon + 1, 1)
        return origins[:training_count], origins[-validation_count:]

    def fit(self, history: History, previous: Fit | None) -> Fit:
        from volgrid.models.networks.trainer import NetworkExamples, cached_trainer

        training_origins, validation_origins = self.split(history)
        use_returns = self.use_returns and "return" in history.columns
        transform = NetworkTransform(self.lookback, self.scaling, self.loss, use_returns).fitted(
            history, training_origins
        )
        if self.short_windows:
            transform = transform.with_linear_start(history, len(training_origins))
        training = NetworkExamples.of(transform, history, training_origins)
        validation = NetworkExamples.of(transform, history, validation_origins) if len(validation_origins) else None

        trainer = cached_trainer(self, training.shapes)
        start = previous.state.training if previous else trainer.initial_state
        if not self.warm_start:
            # The random generators still continue, so that each refit gets new draws.
            start = replace(start, weights=trainer.initial_state.weights, optimizer=trainer.initial_state.optimizer)
        epochs = self.refit_epochs if previous and self.warm_start else self.epochs
        trained, curves = trainer.train(start, training, validation, epochs)

        state = NetworkState(trained, transform)
        if self.loss == "log_mse" and self.correction:
            state = replace(state, corrections=in_sample_correction(self, Fit(state), history))
        converged = bool(np.isfinite(curves["training"]).all())
        return Fit(
            state,
            parameters={"epochs": len(curves["training"])},
            converged=converged,
            curves=curves if converged else {},
            note=late_predictor_note(history),
        )

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        from volgrid.models.networks.trainer import cached_trainer

        state: NetworkState = fit.state
        sequences, context = state.transform.inputs(history, origins)
        trainer = cached_trainer(self, (sequences.shape[1:], context.shape[1:], (history.max_horizon,)))
        outputs = trainer.predict(state.training, sequences, context)
        return state.transform.variances(history, origins, outputs) * state.corrections
