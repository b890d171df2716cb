"""The network kinds: their settings, and how a refit continues from the last one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import (
    Composition,
    Fit,
    History,
    Mixing,
    Model,
    RefitEvery,
    RefitGrowth,
    core_columns,
    mean_correction,
)
from volgrid.models.information import ExogenousModel, UseEvents, UsePredictors, note_on
from volgrid.models.networks.framing import Framing, Loss, Scaling
from volgrid.works import Work

ELMAN = Work("Elman, J. L.", 1990, "Finding structure in time", "Cognitive Science", 14, "179-211")
LSTM = Work("Hochreiter, S. and Schmidhuber, J.", 1997, "Long short-term memory", "Neural Computation", 9, "1735-1780")
GRU = Work(
    "Cho, K. and van Merriënboer, B. and Gulcehre, C. and Bahdanau, D. and Bougares, F. and Schwenk, H. and Bengio, Y.",
    2014,
    "Learning phrase representations using RNN encoder-decoder for statistical machine translation",
    "Proceedings of the 2014 Conference on Empirical Methods in Natural Language Processing",
    pages="1724-1734",
    kind="inproceedings",
)
TRANSFORMER = Work(
    "Vaswani, A. and Shazeer, N. and Parmar, N. and Uszkoreit, J. and Jones, L. "
    "and Gomez, A. N. and Kaiser, Ł. and Polosukhin, I.",
    2017,
    "Attention is all you need",
    "Advances in Neural Information Processing Systems",
    30,
    kind="inproceedings",
)
PATCHTST = Work(
    "Nie, Y. and Nguyen, N. H. and Sinthong, P. and Kalagnanam, J.",
    2023,
    "A time series is worth 64 words: Long-term forecasting with Transformers",
    "International Conference on Learning Representations",
    kind="inproceedings",
)


@dataclass(frozen=True)
class Progress:
    """All that the next refit continues from: the weights, the optimiser, and the random states.

    `untrained` are the layers' other variables, such as dropout's seeds and a batch normalisation's means.
    """

    weights: Floats
    optimizer: list[Any]
    untrained: list[Any]
    shuffling: Any


@dataclass(frozen=True)
class State:
    progress: Progress
    framing: Framing
    corrections: Floats | float = 1.0


class Network(ExogenousModel):
    """An encoder of the last `lookback` periods, and a head with one output for each step ahead."""

    family = "network"
    trains_network = True
    leaves_events_to_harness = True
    refit_every: RefitEvery = 252
    refit_growth: RefitGrowth = 0.05
    lookback: int = Field(120, ge=3, le=1000, description="Periods in the input sequence.")
    use_returns: bool = Field(True, description="Give the network the signed returns too, if there are any.")
    use_predictors: UsePredictors = False
    use_events: UseEvents = False
    scaling: Scaling = Field("relative", description="Centre on the recent level, or scale by the training window.")
    loss: Loss = Field("qlike", description="The training loss. `mse` works on levels, the others on logs.")
    correction: bool = Field(True, description="Under `log_mse`, correct exp(log forecast) to a mean.")
    dense: tuple[PositiveInt, ...] = Field((), description="Sizes of LeakyReLU layers between encoder and head.")
    dropout: float = Field(0.2, ge=0, lt=1, description="Dropout on the encoder's output.")
    learning_rate: float = Field(4e-3, gt=0, description="Adam's learning rate.")
    weight_decay: float = Field(0.3, ge=0, description="Adam's decoupled weight decay.")
    clip_norm: float | None = Field(5.0, gt=0, description="The largest gradient norm; null for no limit.")
    averaging: float = Field(0.98, ge=0, lt=1, description="Momentum of the weight average; 0 turns it off.")
    batch_size: int = Field(64, ge=1, le=4096, description="Sequences in a batch.")
    epochs: int = Field(25, ge=0, description="The most epochs of a fit from fresh weights.")
    epoch_size: PositiveInt | None = Field(2048, description="The sequences drawn for an epoch; null for each once.")
    short_windows: bool = Field(
        True,
        description="Train alike on any length of window: start from a linear forecast, fill each epoch, and keep "
        "nearer to that start the shorter the window is. False is for replication.",
    )
    warm_start: bool = Field(True, description="Continue each refit from the last weights.")
    refit_epochs: int = Field(2, ge=0, description="The most epochs of a refit that continues.")
    validation: float = Field(0.15, ge=0, le=0.5, description="The window's last share, held out; 0 for none.")
    max_validation: int = Field(252, ge=1, description="The most periods held out.")
    patience: int = Field(5, ge=1, description="Epochs with no better validation (else training) loss before stopping.")
    seed: int = Field(0, ge=0, lt=2**31, description="The first random seed.")
    seeds: int = Field(1, ge=1, le=100, description="Seeds to train. The forecast is their mean.")

    def encode(self, sequences: Any) -> Any:
        """The Keras layers from (batch, lookback, channels) to (batch, features)."""
        raise NotImplementedError

    @property
    def warmup(self) -> int:
        return self.lookback - 1

    def min_window(self, max_horizon: int) -> int:
        return self.warmup + 2 * max_horizon + 60

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*core_columns(available), *self.chosen(available)]

    @property
    def ignored_columns(self) -> tuple[str, ...]:
        return () if self.use_returns else ("return",)

    def without_each_term(self) -> dict[str, Model]:
        return {"returns": self.model_copy(update={"use_returns": False})} if self.use_returns else {}

    def composed_of(self, others: Sequence[str]) -> Composition | None:
        parts = {str(i + 1): self.model_copy(update={"seed": self.seed + i, "seeds": 1}) for i in range(self.seeds)}
        return Composition(parts, Mixing("seeds")) if self.seeds > 1 else None

    def split(self, history: History) -> tuple[Ints, Ints]:
        """Training and validation origins. No training label falls among the validation labels."""
        origins = np.arange(self.warmup, len(history) - history.max_horizon)
        held = min(int(self.validation * len(origins)), self.max_validation)
        if not held:
            return origins, origins[:0]
        return origins[: max(len(origins) - held - history.max_horizon + 1, 1)], origins[-held:]

    def fit(self, history: History, previous: Fit | None) -> Fit:
        from volgrid.models.networks.trainer import Examples, compiled

        training, validation = self.split(history)
        use_returns = self.use_returns and "return" in history.columns
        framing = Framing(self.lookback, self.scaling, self.loss, use_returns).fitted(history, training)
        if self.short_windows:
            framing = framing.with_linear_start(history, len(training))
        train = Examples.of(framing, history, training)
        trainer = compiled(self, train.shapes)
        start = previous.state.progress if previous else trainer.fresh
        if not self.warm_start:
            start = replace(start, weights=trainer.fresh.weights, optimizer=trainer.fresh.optimizer)
        progress, curves = trainer.train(
            start,
            train,
            Examples.of(framing, history, validation) if len(validation) else None,
            self.refit_epochs if previous and self.warm_start else self.epochs,
        )
        state = State(progress, framing)
        if self.loss == "log_mse" and self.correction:
            origins = np.arange(self.warmup, len(history))
            plain = self.forecast(Fit(state), history, origins)
            state = replace(state, corrections=mean_correction(history, origins, plain))
        converged = bool(np.isfinite(curves["training"]).all())
        return Fit(state, {"epochs": len(curves["training"])}, converged, curves if converged else {}, note_on(history))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        from volgrid.models.networks.trainer import compiled

        state: State = fit.state
        sequences, context = state.framing.inputs(history, origins)
        trainer = compiled(self, (sequences.shape[1:], context.shape[1:], (history.max_horizon,)))
        outputs = trainer.predict(state.progress, sequences, context)
        return state.framing.variances(history, origins, outputs) * state.corrections


class Lstm(Network):
    """A long short-term memory network."""

    cited_works = (LSTM,)

    cell: ClassVar[str] = "LSTM"

    units: int = Field(16, ge=1, le=1024, description="Units in each recurrent layer.")
    layers: int = Field(1, ge=1, le=8, description="Recurrent layers.")

    def encode(self, sequences: Any) -> Any:
        from volgrid.models.networks.layers import recurrent

        return recurrent(sequences, self.cell, self.units, self.layers)


class Rnn(Lstm):
    """A plain recurrent network with tanh units."""

    cited_works = (ELMAN,)
    cell = "SimpleRNN"


class Gru(Lstm):
    """A gated recurrent network."""

    cited_works = (GRU,)
    cell = "GRU"


class CnnLstm(Lstm):
    """A causal convolution and pooling, then an LSTM."""

    filters: int = Field(8, ge=1, le=1024, description="Convolution filters.")
    kernel: int = Field(5, ge=1, description="Periods that a filter spans.")
    pool: int = Field(2, ge=1, le=3, description="Periods averaged after the convolution.")

    def encode(self, sequences: Any) -> Any:
        from volgrid.models.networks.layers import convolve

        return super().encode(convolve(sequences, self.filters, self.kernel, self.pool))


class Attention(Network):
    width: int = Field(8, ge=1, le=1024, description="The size of a token.")
    heads: int = Field(2, ge=1, description="Attention heads; they must divide the width.")
    blocks: int = Field(2, ge=1, le=12, description="Encoder blocks.")

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide width ({self.width})")
        return self


class Transformer(Attention):
    """A Transformer encoder over single periods, read out at the last one."""

    cited_works = (TRANSFORMER,)

    refit_epochs: int = Field(1, ge=0, description="The most epochs of a refit that continues.")

    def encode(self, sequences: Any) -> Any:
        from volgrid.models.networks.layers import attend

        return attend(sequences, self.width, self.heads, self.blocks, read_all=False)


class PatchTst(Attention):
    """A Transformer network that reads the recent history in short, overlapping patches."""

    cited_works = (PATCHTST,)

    patch: int = Field(16, ge=1, description="Periods in a patch.")
    stride: int = Field(8, ge=1, description="Periods from one patch to the next.")

    @model_validator(mode="after")
    def _patch_fits(self) -> Self:
        if self.patch > self.lookback:
            raise ValueError(f"patch ({self.patch}) must not exceed lookback ({self.lookback})")
        return self

    def encode(self, sequences: Any) -> Any:
        from volgrid.models.networks.layers import attend, patches

        return attend(patches(sequences, self.patch, self.stride), self.width, self.heads, self.blocks, read_all=True)
