"""The architectures, as Keras layers."""

from typing import Any

import numpy as np

from volgrid.models.networks.runtime import keras, tf

layers = keras.layers


class LastStateLstm(keras.layers.LSTM):
    """Keras's LSTM, for its last state alone. The batch as the last axis and one product a period make it faster."""

    def call(self, sequences: Any, initial_state: None = None) -> Any:
        cell, (periods, batch) = self.cell, (sequences.shape[1], tf.shape(sequences)[0])
        weights = tf.transpose(tf.concat([cell.kernel, cell.bias[None], cell.recurrent_kernel], axis=0))
        inputs = tf.concat([tf.transpose(sequences, (1, 2, 0)), tf.ones((periods, 1, batch))], axis=1)

        def step(t: Any, state: Any, memory: Any) -> tuple[Any, Any, Any]:
            entering, kept, candidate, shown = tf.split(weights @ tf.concat([inputs[t], state], axis=0), 4)
            memory = tf.sigmoid(kept) * memory + tf.sigmoid(entering) * tf.tanh(candidate)
            return t + 1, tf.sigmoid(shown) * tf.tanh(memory), memory

        start = tf.zeros((self.units, batch))
        _, state, _ = tf.while_loop(lambda t, *_: t < periods, step, (0, start, start), maximum_iterations=periods)
        return tf.transpose(state)


def recurrent(sequences: Any, cell: str, units: int, depth: int) -> Any:
    for level in range(depth):
        # The fused cuDNN kernels cannot be compiled by XLA.
        options = {} if cell == "SimpleRNN" else {"use_cudnn": False}
        kind = LastStateLstm if cell == "LSTM" and level == depth - 1 else getattr(layers, cell)
        sequences = kind(units, return_sequences=level < depth - 1, **options)(sequences)
    return sequences


def convolve(sequences: Any, filters: int, kernel: int, pool: int) -> Any:
    """A causal convolution, written as a dense layer on patches, which XLA trains faster on a CPU."""
    features = layers.Dense(filters, activation="relu")(
        patches(layers.ZeroPadding1D((kernel - 1, 0))(sequences), kernel, 1)
    )
    length = features.shape[1]
    groups = layers.Reshape((length // pool, pool, filters))(features[:, length % pool :])
    return keras.ops.mean(groups, axis=2)


def patches(sequences: Any, size: int, stride: int) -> Any:
    """Overlapping runs of periods, each flattened. The last one ends at the origin."""
    starts = np.arange(sequences.shape[1] - size, -1, -stride)[::-1]
    runs = keras.ops.take(sequences, (starts[:, None] + np.arange(size)).ravel(), axis=1)
    return layers.Reshape((len(starts), size * sequences.shape[2]))(runs)


def _positions(length: int, width: int) -> Any:
    """Sinusoidal codes of the distance to the origin."""
    angles = np.arange(length)[::-1, None] / (4.0 * length) ** (2 * (np.arange(width) // 2) / width)
    return np.where(np.arange(width) % 2, np.cos(angles), np.sin(angles)).astype("float32")[None]


def attend(tokens: Any, width: int, heads: int, blocks: int, read_all: bool) -> Any:
    """Pre-norm encoder blocks. Unless all tokens are read out, the last block computes the last query alone."""
    x = layers.Dense(width)(tokens) + _positions(tokens.shape[1], width)
    for block in range(blocks):
        queries = keys = layers.LayerNormalization()(x)
        if block == blocks - 1 and not read_all:
            x, queries = x[:, -1:], keys[:, -1:]
        x = x + layers.MultiHeadAttention(heads, width // heads)(queries, keys)
        x = x + layers.Dense(width)(layers.Dense(2 * width, activation="relu")(layers.LayerNormalization()(x)))
    # Scaled so that a head that reads many tokens learns no faster than one that reads few.
    return layers.Flatten()(layers.LayerNormalization()(x)) / (2 * np.sqrt(x.shape[1]))


def with_head(features: Any, context: Any, dense: tuple[int, ...], dropout: float, outputs: int) -> Any:
    features = layers.Dropout(dropout)(features)
    for units in dense:
        features = layers.LeakyReLU()(layers.Dense(units)(features))
    if not context.shape[1]:
        return layers.Dense(outputs)(features)
    return layers.Dense(outputs, kernel_initializer="zeros")(layers.Concatenate()([features, context]))
