"""The pooled network: its layers, its forward pass, and the gradient of its QLIKE loss.

It is a feed-forward network with two hidden layers beside a linear path. It is written in NumPy, since it is small
enough to be trained in the time that Keras takes to load. All its weights are kept in one flat array.

The steps ahead are grouped into *spans*. For each span, the network forecasts the log of the mean variance over the
asset's recent mean variance (its level), as

    log ratio[span] = intercept[span] + day_coefficients . (the span's mean day inputs)

Both the intercepts and the coefficients are outputs, so the weight of a weekday or a seasonal lag (see `day_inputs`)
depends on the asset and on its state. A change to the layers needs a new `FORMAT` in `vintages`, and new weights.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from volgrid.models.pooled.day_inputs import DAY_INPUTS

# The number of columns that `MarketSummary.network_inputs` returns.
INPUTS = 157
# The sizes of the hidden layers. They trade accuracy against training time and the size of the shipped weights.
FIRST_UNITS = 64
SECOND_UNITS = 32
# The first and the last step of each span. From labels beyond a month, the network learnt only the dates of crises.
SPANS = [(1, 1), (2, 2), (3, 3), (4, 6), (7, 10), (11, 16), (17, 28)]
SPAN_MIDPOINTS = np.mean(SPANS, axis=1)
OUTPUTS = len(SPANS) + DAY_INPUTS
# Each span's weight in the loss is in inverse proportion to its distance, since near steps are the more predictable.
SPAN_WEIGHTS = (1 / SPAN_MIDPOINTS / np.sum(1 / SPAN_MIDPOINTS)).astype(np.float32)
# In the gradient, a log ratio counts as at least this, since QLIKE's slope grows exponentially for low forecasts.
MIN_LOG_RATIO = -5

# The shapes of the fields of `LayerWeights`, and where each ends in the flat array.
LAYER_SHAPES = [
    (INPUTS, FIRST_UNITS),
    (FIRST_UNITS, SECOND_UNITS),
    (SECOND_UNITS, OUTPUTS),
    (INPUTS, OUTPUTS),
    (FIRST_UNITS,),
    (SECOND_UNITS,),
    (OUTPUTS,),
]
LAYER_ENDS = np.cumsum([np.prod(shape) for shape in LAYER_SHAPES])
WEIGHT_COUNT = int(LAYER_ENDS[-1])
# The four matrices come before this position, and the biases from it on.
BIASES_START = int(LAYER_ENDS[3])


class PooledExamples(NamedTuple):
    """Training examples, with one origin of one asset in each row.

    Attributes
    ----------
    inputs : ndarray of shape (examples, INPUTS)
    day_inputs : ndarray of shape (examples, spans, DAY_INPUTS)
        The mean inputs of each span's days.
    labels : ndarray of shape (examples, spans)
        Each span's mean variance over the level at the origin.
    """

    inputs: NDArray
    day_inputs: NDArray
    labels: NDArray


class LayerWeights(NamedTuple):
    """The weights by layer. `first` and `second` are the hidden layers, and `linear` leads from inputs to outputs."""

    first: NDArray
    second: NDArray
    output: NDArray
    linear: NDArray
    first_bias: NDArray
    second_bias: NDArray
    output_bias: NDArray

    @classmethod
    def views_of(cls, weights: NDArray) -> Self:
        """Return views of the flat array, so that writing to a layer changes the array."""
        parts = np.split(weights, LAYER_ENDS[:-1])
        return cls(*(part.reshape(shape) for part, shape in zip(parts, LAYER_SHAPES, strict=True)))


@dataclass(frozen=True)
class ForwardPass:
    """The network's values on a batch of inputs. Each array has a row for each example.

    Attributes
    ----------
    first, second : ndarray
        The hidden layers' activations.
    first_derivative, second_derivative : ndarray
        The derivatives of their activation function, for the gradient.
    intercepts : ndarray of shape (examples, spans)
    day_coefficients : ndarray of shape (examples, DAY_INPUTS)
    """

    first: NDArray
    first_derivative: NDArray
    second: NDArray
    second_derivative: NDArray
    intercepts: NDArray
    day_coefficients: NDArray

    @classmethod
    def of(cls, weights: NDArray, inputs: NDArray) -> Self:
        layers = LayerWeights.views_of(weights)
        first, first_derivative = _swish(inputs @ layers.first + layers.first_bias)
        second, second_derivative = _swish(first @ layers.second + layers.second_bias)
        outputs = second @ layers.output + layers.output_bias + inputs @ layers.linear
        return cls(
            first, first_derivative, second, second_derivative, outputs[:, : len(SPANS)], outputs[:, len(SPANS) :]
        )

    def log_ratios(self, day_inputs: NDArray) -> NDArray:
        """Return the forecasts, of shape (examples, spans), from day inputs of shape (examples, spans, DAY_INPUTS)."""
        return np.asarray(self.intercepts + (day_inputs @ self.day_coefficients[:, :, None])[:, :, 0])


def _swish(values: NDArray) -> tuple[NDArray, NDArray]:
    """Return the activation x sigmoid(x), and its derivative. With tanh, the sigmoid cannot overflow."""
    sigmoid = 0.5 + 0.5 * np.tanh(0.5 * values)
    activation = values * sigmoid
    return activation, sigmoid + activation * (1 - sigmoid)


def loss_gradient(weights: NDArray, batch: PooledExamples) -> NDArray:
    """Return the gradient of the loss by the flat weights, by backpropagation.

    The loss is the batch's mean of sum over spans of SPAN_WEIGHTS (label exp(-log ratio) + log ratio), which is QLIKE.
    """
    layers = LayerWeights.views_of(weights)
    forward = ForwardPass.of(weights, batch.inputs)
    log_ratios = np.maximum(forward.log_ratios(batch.day_inputs), MIN_LOG_RATIO)
    # These are the loss's derivatives by the log ratios, by the outputs, and by the hidden layers before activation.
    by_log_ratios = SPAN_WEIGHTS / len(batch.labels) * (1 - batch.labels * np.exp(-log_ratios))
    by_outputs = np.hstack([by_log_ratios, (by_log_ratios[:, None] @ batch.day_inputs)[:, 0]])
    by_second = by_outputs @ layers.output.T * forward.second_derivative
    by_first = by_second @ layers.second.T * forward.first_derivative
    gradient = LayerWeights(
        first=batch.inputs.T @ by_first,
        second=forward.first.T @ by_second,
        output=forward.second.T @ by_outputs,
        linear=batch.inputs.T @ by_outputs,
        first_bias=by_first.sum(axis=0),
        second_bias=by_second.sum(axis=0),
        output_bias=by_outputs.sum(axis=0),
    )
    return np.concatenate([layer.ravel() for layer in gradient])


def initial_weights(random: np.random.Generator) -> NDArray:
    """Return weights with random hidden layers and outputs of zero, which forecast the level."""
    weights = np.zeros(WEIGHT_COUNT, np.float32)
    layers = LayerWeights.views_of(weights)
    for matrix in (layers.first, layers.second):
        matrix[:] = random.normal(0, len(matrix) ** -0.5, matrix.shape)
    return weights
