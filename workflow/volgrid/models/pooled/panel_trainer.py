"""Training of the pooled network in Keras, compiled once for all refits."""

from dataclasses import astuple
from functools import lru_cache
from typing import Any

import numpy as np

from volgrid.arrays import Floats
from volgrid.models.networks.runtime import USE_XLA, keras, seeded, tf

HIDDEN = (32, 16)
BATCH = 256
# More passes than this over few examples would learn their noise.
MOST_EPOCHS = 6
REFIT_RATE = 0.5


def build(inputs: int, steps: int, step_inputs: int, seed: int) -> Any:
    """The outputs start at zero, so an untrained network forecasts the level times the last input of each step."""
    row, by_step = keras.Input((inputs,)), keras.Input((steps, step_inputs))
    hidden = row
    for name, units in zip(("first", "second"), HIDDEN, strict=True):
        start = keras.initializers.LecunNormal(seed + units)
        hidden = keras.layers.Dense(units, "silu", kernel_initializer=start, name=name)(hidden)
    outputs = keras.layers.Dense(steps + step_inputs, kernel_initializer="zeros", name="last")(hidden)
    outputs += keras.layers.Dense(steps + step_inputs, use_bias=False, kernel_initializer="zeros", name="direct")(row)
    gated = keras.ops.einsum("rk,rsk->rs", outputs[:, steps:], by_step)
    return keras.Model([row, by_step], outputs[:, :steps] + gated + by_step[:, :, -1])


class Trainer:
    def __init__(self, inputs: int, steps: int, step_inputs: int, seed: int, weight_decay: float) -> None:
        with seeded(seed):
            self.model = build(inputs, steps, step_inputs, seed)
        layers = [self.model.get_layer(name) for name in ("first", "second", "last", "direct")]
        self.variables = [variable for layer in layers for variable in layer.trainable_variables]
        self.fresh = [variable.numpy() for variable in self.variables]
        self.optimizer = keras.optimizers.Adam(weight_decay=weight_decay or None, global_clipnorm=2.0)
        self.optimizer.exclude_from_weight_decay(var_names=["bias"])
        self.optimizer.build(self.variables)
        self.fresh_optimizer = [variable.numpy() for variable in self.optimizer.variables]
        # Near steps are the more predictable, and count more.
        emphasis = np.arange(1, steps + 1) ** -0.5
        self.emphasis = tf.constant(emphasis / emphasis.sum(), tf.float32)
        self._step = tf.function(self._train_step, jit_compile=USE_XLA, autograph=False)
        shapes = (None, inputs), (None, steps, step_inputs), (None, steps)
        signature = [tf.TensorSpec((None, BATCH), tf.int64), tf.TensorSpec((None,)), *map(tf.TensorSpec, shapes)]
        self.run = tf.function(self._run, input_signature=signature, autograph=False)

    def _train_step(self, rate: Any, inputs: Any, by_step: Any, labels: Any) -> None:
        with tf.GradientTape() as tape:
            logs = self.model([inputs, by_step], training=True)
            loss = tf.reduce_sum((labels * tf.exp(-logs) + logs) * self.emphasis) / BATCH
        self.optimizer.learning_rate.assign(rate)
        self.optimizer.apply(tape.gradient(loss, [variable.value for variable in self.variables]), self.variables)

    def _run(self, batches: Any, rates: Any, *examples: Any) -> None:
        def body(i: Any) -> list[Any]:
            self._step(rates[i], *(tf.gather(values, batches[i]) for values in examples))
            return [i + 1]

        tf.while_loop(lambda i: i < tf.shape(batches)[0], body, [0], parallel_iterations=1)


compiled = lru_cache(maxsize=2)(Trainer)


def train(
    settings: Any, start: Any, inputs: Floats, by_step: Floats, labels: Floats, random: np.random.Generator
) -> list[Floats]:
    """The weights after training on QLIKE from `start`, or afresh. The learning rate falls to zero."""
    trainer = compiled(inputs.shape[1], *by_step.shape[1:], settings.seed, settings.weight_decay)
    for variable, values in zip(trainer.variables, astuple(start) if start else trainer.fresh, strict=True):
        variable.assign(values)
    trainer.optimizer.set_weights(trainer.fresh_optimizer)
    count = min(settings.steps, MOST_EPOCHS * len(labels) // BATCH + 1)
    count = max(count // 2, 1) if start else count
    order = np.concatenate([random.permutation(len(labels)) for _ in range(count * BATCH // len(labels) + 1)])
    progress = (np.arange(count) + 0.5) / count
    rates = settings.learning_rate * (REFIT_RATE if start else 1) * np.minimum(progress * 20, 1) * (1 - progress)
    trainer.run(order[: count * BATCH].reshape(count, BATCH), rates.astype(np.float32), inputs, by_step, labels)
    return [variable.numpy().astype(np.float64) for variable in trainer.variables]
