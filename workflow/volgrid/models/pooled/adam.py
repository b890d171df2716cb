"""Train the pooled network with AdamW, which is Adam with decoupled weight decay.

The same loop makes the pretrained weights, in `vintages`, and trains further on a study's own assets, in
`pooled_model`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from volgrid.core.arrays import Ints
from volgrid.models.pooled.examples import STORAGE_UNIT
from volgrid.models.pooled.market_inputs import SHARED_INPUTS
from volgrid.models.pooled.network import (
    BIASES_START,
    INPUTS,
    ForwardPass,
    LayerWeights,
    PooledExamples,
    initial_weights,
    loss_gradient,
)

# The examples in one step. A label is mostly noise, so a batch needs many to give a useful gradient.
BATCH_SIZE = 512
# A new network sees each example at most this many times. More passes over few examples would learn their noise.
MAX_PASSES = 6
# The standard deviation of the noise that is added to the inputs that average the other assets. All assets have nearly
# the same values there, so without the noise the network could recognise dates and memorise what followed them.
SHARED_NOISE_SD = 0.35
# The other inputs get only a little noise, as a regulariser.
ASSET_NOISE_SD = 0.05
# The noise is drawn once, for this many batches, and each step takes a random run of its rows. That saves time.
NOISE_BATCHES = 4
# The gradient is scaled down to this norm, so that a batch with a crash cannot throw the weights off.
MAX_GRADIENT_NORM = 2.0
# The weights of the newest gradient in Adam's two moving averages, which are 1 - beta1 and 1 - beta2.
MOMENTUM_RATE = 0.1
SQUARES_RATE = 0.002
# The learning rate rises from zero over the first 1 / WARMUP_SPEED of the steps, while those averages settle.
WARMUP_SPEED = 20


class TrainingSettings(NamedTuple):
    """How to train.

    Attributes
    ----------
    learning_rate : float, or ndarray with one rate for each weight
    weight_decay : float
        The decay applies to the matrices, and not to the biases.
    prior_weights : ndarray or None
        The weights of an earlier network. If they are given, each label is shrunk towards that network's forecast.
    label_shares : float, or ndarray of shape (spans,)
        The share that the observed outcome keeps in such a label, for each span of steps ahead.
    """

    learning_rate: NDArray | float
    weight_decay: float
    prior_weights: NDArray | None = None
    label_shares: NDArray | float = 1.0


def shuffled_batches(positions: Ints, steps: int, max_passes: int, random: np.random.Generator) -> NDArray:
    """Shuffle the examples' positions into the shape (steps, BATCH_SIZE), with fewer steps if `max_passes` requires."""
    steps = min(steps, max_passes * len(positions) // BATCH_SIZE)
    passes = [random.permutation(positions) for _ in range(steps * BATCH_SIZE // max(len(positions), 1) + 1)]
    return np.concatenate(passes)[: steps * BATCH_SIZE].reshape(steps, BATCH_SIZE)


def train_network(
    start: NDArray | None,
    examples: PooledExamples,
    batches: NDArray,
    settings: TrainingSettings,
    random: np.random.Generator,
) -> NDArray:
    """Take one step for each row of `batches`, from the flat weights `start` or from random weights.

    Return the new weights. `examples` are stored as multiples of STORAGE_UNIT. After its warm-up, the learning rate
    falls linearly to zero.
    """
    weights = initial_weights(random) if start is None else start.astype(np.float32)
    learning_rate = np.asarray(settings.learning_rate, np.float32)
    prior_weights = None if settings.prior_weights is None else settings.prior_weights.astype(np.float32)
    momentum, mean_squares = np.zeros_like(weights), np.zeros_like(weights)
    was_seen = np.zeros(INPUTS, bool)
    noise = random.standard_normal((NOISE_BATCHES * BATCH_SIZE, INPUTS), np.float32)
    noise *= np.where(np.arange(INPUTS) < INPUTS - SHARED_INPUTS, ASSET_NOISE_SD, SHARED_NOISE_SD)
    for step, rows in enumerate(batches, 1):
        inputs, day_inputs, labels = (values[rows].astype(np.float32) * STORAGE_UNIT for values in examples)
        if prior_weights is not None:
            prior_forecasts = np.exp(ForwardPass.of(prior_weights, inputs).log_ratios(day_inputs))
            labels += (1 - settings.label_shares) * (prior_forecasts - labels)
        # A zero says that the asset has no such input, so it gets no noise.
        is_present = inputs != 0
        was_seen |= is_present.any(axis=0)
        offset = random.integers(len(noise) - len(rows))
        noisy_inputs = inputs + is_present * noise[offset : offset + len(rows)]

        gradient = loss_gradient(weights, PooledExamples(noisy_inputs, day_inputs, labels))
        gradient /= max(np.sqrt(np.square(gradient).sum()) / MAX_GRADIENT_NORM, 1)
        momentum += MOMENTUM_RATE * (gradient - momentum)
        mean_squares += SQUARES_RATE * (gradient**2 - mean_squares)
        # Both averages start at zero, and are corrected for that bias.
        gradient_size = np.sqrt(mean_squares / (1 - (1 - SQUARES_RATE) ** step)) + 1e-8
        update = momentum / (1 - (1 - MOMENTUM_RATE) ** step) / gradient_size
        update[:BIASES_START] += settings.weight_decay * weights[:BIASES_START]
        progress = (step - 0.5) / len(batches)
        weights -= min(WARMUP_SPEED * progress, 1) * (1 - progress) * learning_rate * update
    if start is None:
        # Otherwise an input that first appears after training would act through weights that are still random.
        LayerWeights.views_of(weights).first[~was_seen] = 0
    return weights
