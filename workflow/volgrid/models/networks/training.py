"""How a network is shaped and trained, and how far its training has come."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field, PositiveInt

from volgrid.arrays import Floats
from volgrid.models.base import Model
from volgrid.models.networks.framing import Loss, Scaling


@dataclass(frozen=True)
class Progress:
    """All that the next refit continues from: the weights, the optimiser, and the random states."""

    weights: Floats
    optimizer: list[Any]
    dropout_seeds: list[Any]
    shuffling: Any


class Training(Model):
    """The settings that the trainer reads."""

    refit_every: int = Field(252, ge=1, description="Periods between refits.")
    lookback: int = Field(120, ge=3, le=1000, description="Periods in the input sequence.")
    use_returns: bool = Field(True, description="Give the network the signed returns too, if there are any.")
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
