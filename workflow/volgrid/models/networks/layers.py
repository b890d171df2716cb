"""The Keras layers of the built-in networks, which `architectures` chooses among.

Each function applies new layers to symbolic tensors. Sequences have the shape (batch, periods, channels), and their
last period is the forecast's origin. Importing this module loads TensorFlow.
"""

from typing import Any

import numpy as np

from volgrid.models.networks.runtime import keras, tf

layers = keras.layers

# The slowest positional sinusoid advances by about one radian in this many sequence lengths, so it never repeats.
POSITION_SCALE_LENGTHS = 4.0
# A Transformer block's feed-forward layer is this many times as wide as a token. The usual 4 would cost more time.
FEED_FORWARD_WIDTHS = 2


class LastStateLstm(keras.layers.LSTM):
    """Keras's LSTM with the same weights and results, for the case in which only the last state is wanted.

    It is faster because it keeps the batch as the last axis, and needs only one matrix product for each period.
    """

    def call(self, sequences: Any, initial_state: None = None) -> Any:
        periods = sequences.shape[1]
        batch_size = tf.shape(sequences)[0]
        cell = self.cell
        weights = tf.transpose(tf.concat([cell.kernel, cell.bias[None], cell.recurrent_kernel], axis=0))
        # The shape is (periods, channels + 1, batch), with a channel of ones for the bias.
        inputs = tf.concat([tf.transpose(sequences, (1, 2, 0)), tf.ones((periods, 1, batch_size))], axis=1)

        def step(t: Any, state: Any, memory: Any) -> tuple[Any, Any, Any]:
            input_gate, forget_gate, candidate, output_gate = tf.split(
                weights @ tf.concat([inputs[t], state], axis=0), 4
            )
            memory = tf.sigmoid(forget_gate) * memory + tf.sigmoid(input_gate) * tf.tanh(candidate)
            return t + 1, tf.sigmoid(output_gate) * tf.tanh(memory), memory

        zeros = tf.zeros((self.units, batch_size))
        _, state, _ = tf.while_loop(lambda t, *_: t < periods, step, (0, zeros, zeros), maximum_iterations=periods)
        return tf.transpose(state)


def recurrent_encoder(sequences: Any, layer_class: str, units: int, depth: int) -> Any:
    """Apply `depth` layers of the Keras class `layer_class`, and return the last state, of shape (batch, units)."""
    # The fused cuDNN kernels cannot be compiled by XLA.
    options = {} if layer_class == "SimpleRNN" else {"use_cudnn": False}
    for _ in range(depth - 1):
        sequences = getattr(layers, layer_class)(units, return_sequences=True, **options)(sequences)
    last_layer = LastStateLstm if layer_class == "LSTM" else getattr(layers, layer_class)
    return last_layer(units, **options)(sequences)


def convolve_and_pool(sequences: Any, filters: int, kernel: int, pool: int) -> Any:
    """Apply a causal convolution over `kernel` periods, and average each run of `pool` periods up to the origin.

    The convolution is written as a dense layer on patches, which XLA trains faster on a CPU.
    """
    padded = layers.ZeroPadding1D((kernel - 1, 0))(sequences)
    features = layers.Dense(filters, activation="relu")(patches(padded, kernel, stride=1))
    periods = features.shape[1]
    groups = layers.Reshape((periods // pool, pool, filters))(features[:, periods % pool :])
    return keras.ops.mean(groups, axis=2)


def patches(sequences: Any, size: int, stride: int) -> Any:
    """Return runs of `size` periods, in the shape (batch, patches, size x channels). The last ends at the origin."""
    starts = np.arange(sequences.shape[1] - size, -1, -stride)[::-1]
    runs = keras.ops.take(sequences, (starts[:, None] + np.arange(size)).ravel(), axis=1)
    return layers.Reshape((len(starts), size * sequences.shape[2]))(runs)


def _positional_encoding(length: int, width: int) -> Any:
    """Return sines and cosines of each token's distance from the origin, in the shape (1, length, width)."""
    distances = np.arange(length)[::-1, None]
    angles = distances / (POSITION_SCALE_LENGTHS * length) ** (2 * (np.arange(width) // 2) / width)
    return np.where(np.arange(width) % 2, np.cos(angles), np.sin(angles)).astype("float32")[None]


def transformer_encoder(tokens: Any, width: int, heads: int, blocks: int, all_tokens: bool) -> Any:
    """Apply pre-norm Transformer blocks, and return `all_tokens` flattened, or else the last token alone."""
    tokens = layers.Dense(width)(tokens) + _positional_encoding(tokens.shape[1], width)
    for block in range(blocks):
        queries = keys = layers.LayerNormalization()(tokens)
        if block == blocks - 1 and not all_tokens:
            # The other tokens' results would never be read.
            tokens, queries = tokens[:, -1:], keys[:, -1:]
        tokens = tokens + layers.MultiHeadAttention(heads, width // heads)(queries, keys)
        # Each layer draws its seed when it is made, so making the projection later would change a seed's result.
        projection = layers.Dense(width)
        hidden = layers.Dense(FEED_FORWARD_WIDTHS * width, activation="relu")(layers.LayerNormalization()(tokens))
        tokens = tokens + projection(hidden)
    # The division keeps a head that reads many tokens from learning faster than one that reads few.
    return layers.Flatten()(layers.LayerNormalization()(tokens)) / (2 * np.sqrt(tokens.shape[1]))


def output_head(features: Any, context: Any, dense: tuple[int, ...], dropout: float, outputs: int) -> Any:
    """Apply dropout and the `dense` hidden layers to the encoder's features, and then a linear output layer.

    That layer also reads the `context`, if that has any columns. Its weights then start at zero, so that the untrained
    network outputs 0, and forecasts the baseline that `NetworkTransform` adds.
    """
    features = layers.Dropout(dropout)(features)
    for units in dense:
        features = layers.LeakyReLU()(layers.Dense(units)(features))
    if not context.shape[1]:
        return layers.Dense(outputs)(features)
    return layers.Dense(outputs, kernel_initializer="zeros")(layers.Concatenate()([features, context]))
