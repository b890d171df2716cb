"""The pooled network and its training on QLIKE. It is small enough for NumPy to train it before Keras has loaded."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from volgrid.models.pooled.days import DAY_INPUTS
from volgrid.models.pooled.market import SHARED_INPUTS

INPUTS, FIRST, SECOND = 157, 64, 32
# The first and last step of each span whose mean variance is an output. Later labels taught it only dates.
SPANS = [(1, 1), (2, 2), (3, 3), (4, 6), (7, 10), (11, 16), (17, 28)]
OUTPUTS = len(SPANS) + DAY_INPUTS
# Near steps are the more predictable, and count more.
EMPHASIS = (1 / np.mean(SPANS, axis=1) / np.sum(1 / np.mean(SPANS, axis=1))).astype(np.float32)
BATCH = 512
# Examples are kept as whole numbers of this, which saves memory and hides the last bits of rescaled prices.
UNIT = 2.0**-10
# All assets share the market's state, so the network could learn dates from it. Noise in training prevents that.
SHARED_NOISE, OWN_NOISE = 0.35, 0.05
LONGEST_GRADIENT, MOMENTUM_RATE, SQUARES_RATE = 2.0, 0.1, 0.002


class Examples(NamedTuple):
    """By origin: the inputs, each span's mean inputs of its days, and each span's mean variance over the level."""

    inputs: NDArray
    days: NDArray
    labels: NDArray


class Layers(NamedTuple):
    """Two hidden layers, and a `direct` linear path beside them."""

    first: NDArray
    second: NDArray
    last: NDArray
    direct: NDArray
    first_bias: NDArray
    second_bias: NDArray
    last_bias: NDArray

    @classmethod
    def within(cls, weights: NDArray) -> Self:
        """Views of one flat array."""
        return cls(*(part.reshape(shape) for part, shape in zip(np.split(weights, ENDS[:-1]), SHAPES, strict=True)))


SHAPES = [(INPUTS, FIRST), (FIRST, SECOND), (SECOND, OUTPUTS), (INPUTS, OUTPUTS), (FIRST,), (SECOND,), (OUTPUTS,)]
ENDS = np.cumsum([np.prod(shape) for shape in SHAPES])
SIZE, FIRST_BIAS = int(ENDS[-1]), int(ENDS[3])


@dataclass(frozen=True)
class Pass:
    """The network on some inputs. A day's log ratio to the level is its span's `logs` plus `gates` times its inputs."""

    first: NDArray
    first_slope: NDArray
    second: NDArray
    second_slope: NDArray
    logs: NDArray
    gates: NDArray

    @classmethod
    def of(cls, weights: NDArray, inputs: NDArray) -> Self:
        layers = Layers.within(weights)
        first, first_slope = _swish(inputs @ layers.first + layers.first_bias)
        second, second_slope = _swish(first @ layers.second + layers.second_bias)
        outputs = second @ layers.last + layers.last_bias + inputs @ layers.direct
        return cls(first, first_slope, second, second_slope, outputs[:, : len(SPANS)], outputs[:, len(SPANS) :])

    def log_ratios(self, days: NDArray) -> NDArray:
        return np.asarray(self.logs + (days @ self.gates[:, :, None])[:, :, 0])


def _swish(values: NDArray) -> tuple[NDArray, NDArray]:
    """With its derivative."""
    share = 0.5 + 0.5 * np.tanh(0.5 * values)
    passed = values * share
    return passed, share + passed * (1 - share)


def gradient(weights: NDArray, batch: Examples) -> NDArray:
    """Of the batch's mean QLIKE, with EMPHASIS on the spans."""
    layers, run = Layers.within(weights), Pass.of(weights, batch.inputs)
    errors = EMPHASIS / len(batch.labels) * (1 - batch.labels * np.exp(-np.maximum(run.log_ratios(batch.days), -5)))
    last = np.hstack([errors, (errors[:, None] @ batch.days)[:, 0]])
    second = last @ layers.last.T * run.second_slope
    first = second @ layers.second.T * run.first_slope
    matrices = batch.inputs.T @ first, run.first.T @ second, run.second.T @ last, batch.inputs.T @ last
    return np.concatenate([*(m.ravel() for m in matrices), first.sum(axis=0), second.sum(axis=0), last.sum(axis=0)])


def untrained(random: np.random.Generator) -> NDArray:
    """Its outputs are zero, so it forecasts the level."""
    layers = Layers.within(weights := np.zeros(SIZE, np.float32))
    for matrix in (layers.first, layers.second):
        matrix[:] = random.normal(0, len(matrix) ** -0.5, matrix.shape)
    return weights


class Lesson(NamedTuple):
    """How to train. The learning `rate` may differ by weight.

    With `earlier` weights, a label counts by its span's `trust`, and their forecast makes up the rest.
    """

    rate: NDArray | float
    decay: float
    earlier: NDArray | None = None
    trust: NDArray | float = 1.0


def trained(
    start: NDArray | None, examples: Examples, batches: NDArray, lesson: Lesson, random: np.random.Generator
) -> NDArray:
    """By Adam with decoupled decay, a step for each row of `batches`, on examples in UNIT. The rate falls to zero."""
    weights = untrained(random) if start is None else start.astype(np.float32)
    rate = np.asarray(lesson.rate, np.float32)
    earlier = None if lesson.earlier is None else lesson.earlier.astype(np.float32)
    momentum, squares, is_seen = np.zeros_like(weights), np.zeros_like(weights), np.zeros(INPUTS, bool)
    noise = random.standard_normal((4 * BATCH, INPUTS), np.float32)
    noise *= np.where(np.arange(INPUTS) < INPUTS - SHARED_INPUTS, OWN_NOISE, SHARED_NOISE)
    for count, rows in enumerate(batches, 1):
        inputs, days, labels = (values[rows].astype(np.float32) * UNIT for values in examples)
        if earlier is not None:
            labels += (1 - lesson.trust) * (np.exp(Pass.of(earlier, inputs).log_ratios(days)) - labels)
        # A zero says that the asset has no such input.
        is_given, offset = inputs != 0, random.integers(len(noise) - len(rows))
        is_seen |= is_given.any(axis=0)
        slopes = gradient(weights, Examples(inputs + is_given * noise[offset : offset + len(rows)], days, labels))
        slopes /= max(np.sqrt(np.square(slopes).sum()) / LONGEST_GRADIENT, 1)
        momentum += MOMENTUM_RATE * (slopes - momentum)
        squares += SQUARES_RATE * (slopes**2 - squares)
        spread = np.sqrt(squares / (1 - (1 - SQUARES_RATE) ** count)) + 1e-8
        move = momentum / (1 - (1 - MOMENTUM_RATE) ** count) / spread
        move[:FIRST_BIAS] += lesson.decay * weights[:FIRST_BIAS]
        progress = (count - 0.5) / len(batches)
        weights -= min(20 * progress, 1) * (1 - progress) * rate * move
    if start is None:
        # Or an input that it meets later would act through weights that are still random.
        Layers.within(weights).first[~is_seen] = 0
    return weights
