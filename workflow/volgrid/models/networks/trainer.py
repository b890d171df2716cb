"""Build, train and run the Keras model of a `Network`. Importing this module loads TensorFlow.

Compiling a network takes longer than a refit. So the training step has a fixed batch shape, is compiled once by XLA,
and is shared by all refits and assets with the same settings. A `Trainer` therefore keeps nothing of a fit: each call
is given the `TrainingState` to work from.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.errors import VolgridError
from volgrid.models.base import History
from volgrid.models.networks.kinds import Network, TrainingState
from volgrid.models.networks.layers import output_head
from volgrid.models.networks.network_transform import NetworkTransform
from volgrid.models.networks.runtime import USE_XLA, keras, seeded, tf

# Forecasts are made in batches of this fixed size, since XLA compiles again for every new shape.
PREDICTION_BATCH_SIZE = 64
# This many compiled trainers are kept. More would save compilations in a large study, and hold more memory.
MAX_CACHED_TRAINERS = 8
# QLIKE's term log(label) only shifts the reported loss. In that term, this replaces a label of zero.
ZERO_LABEL_SUBSTITUTE = 0.1
# The shapes of one example's sequence, context and labels.
Shapes = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class NetworkExamples:
    """A network's inputs and labels, as `NetworkTransform` makes them.

    Attributes
    ----------
    sequences : ndarray of shape (origins, lookback, channels)
    context : ndarray of shape (origins, features)
    labels : ndarray of shape (origins, max_horizon)
    output_scale : ndarray of shape (max_horizon,)
        The change in the forecast value, usually the log variance, for one unit of each output.
    """

    sequences: Floats
    context: Floats
    labels: Floats
    output_scale: Floats

    @classmethod
    def of(cls, transform: NetworkTransform, history: History, origins: Ints) -> Self:
        scale = np.broadcast_to(transform.output_scale, history.max_horizon)
        return cls(*transform.inputs(history, origins), transform.labels(history, origins), scale)

    @property
    def shapes(self) -> Shapes:
        return self.sequences.shape[1:], self.context.shape[1:], self.labels.shape[1:]


def build(settings: Network, shapes: Shapes) -> Any:
    """Return a new Keras model from [sequences, context] to one output for each step ahead."""
    sequence_shape, context_shape, (steps,) = shapes
    sequences, context = keras.Input(sequence_shape), keras.Input(context_shape)
    features = settings.encode(sequences)
    if not isinstance(features, keras.KerasTensor):
        raise VolgridError(f"encode must return the output of its last layer, not {type(features).__name__}")
    if len(features.shape) > 2:
        features = keras.layers.Flatten()(features)
    return keras.Model([sequences, context], output_head(features, context, settings.dense, settings.dropout, steps))


def losses(loss: str, labels: Any, outputs: Any, output_scale: Any) -> Any:
    """Return the loss of each example and step: the squared error of the output, or QLIKE.

    QLIKE is y / f - log(y / f) - 1, for the label y and the forecast f = exp(output * output_scale). It is divided by
    the squared scale, so that the noisier steps do not dominate the training.
    """
    if loss != "qlike":
        return (labels - outputs) ** 2
    log_forecast = outputs * output_scale
    log_label = tf.math.log(tf.where(labels > 0, labels, ZERO_LABEL_SUBSTITUTE))
    return (labels * tf.exp(-log_forecast) + log_forecast - log_label - 1) / output_scale**2


def _tensors(*arrays: Floats) -> list[Any]:
    return [tf.constant(np.asarray(array, dtype=np.float32)) for array in arrays]


def _batches(rows: Ints, size: int) -> Ints:
    """Arrange the rows in the shape (batches, size). The last batch is filled up with the first rows."""
    return np.resize(rows, (ceil(len(rows) / size), size))


class Trainer:
    """A Keras model, its optimiser and their compiled functions.

    All trainable weights live in one flat variable, and the model is called statelessly on slices of it. The
    optimiser's work for dozens of small variables would take longer to compile and to run than the network itself.

    Attributes
    ----------
    initial_state : TrainingState
        The state before any training, which follows from the seed.
    """

    def __init__(self, settings: Network, shapes: Shapes) -> None:
        self.settings = settings
        with seeded(settings.seed):
            self.model = build(settings, shapes)
        initial_weights = np.concatenate([variable.numpy().ravel() for variable in self.model.trainable_variables])
        self.weights = keras.Variable(initial_weights)
        self.optimizer = keras.optimizers.Adam(
            settings.learning_rate,
            weight_decay=settings.weight_decay or None,
            global_clipnorm=settings.clip_norm,
            use_ema=settings.averaging > 0,
            ema_momentum=settings.averaging,
        )
        self.optimizer.build([self.weights])
        self.initial_state = self._snapshot(initial_weights, np.random.default_rng(settings.seed))
        # An epoch takes any number of batches and of examples, so that a longer window needs no new compilation.
        epoch_signature = [
            tf.TensorSpec((None, settings.batch_size), tf.int64),
            *(tf.TensorSpec((None, *shape)) for shape in shapes),
            tf.TensorSpec(shapes[2]),
        ]
        self._compiled_step = tf.function(self._train_step, jit_compile=USE_XLA, autograph=False)
        self._compiled_epoch = tf.function(self._train_epoch, input_signature=epoch_signature, autograph=False)
        self._compiled_call = tf.function(self._call_model, jit_compile=USE_XLA, autograph=False)

    def _snapshot(self, weights: Floats, shuffler: np.random.Generator) -> TrainingState:
        return TrainingState(
            weights=weights,
            optimizer=[variable.numpy() for variable in self.optimizer.variables],
            non_trainable=[variable.numpy() for variable in self.model.non_trainable_variables],
            shuffle_state=shuffler.bit_generator.state,
        )

    def _set_non_trainable(self, values: list[Any]) -> None:
        for variable, value in zip(self.model.non_trainable_variables, values, strict=True):
            variable.assign(value)

    def _restore(self, state: TrainingState) -> np.random.Generator:
        """Overwrite whatever the last call left, which may be another asset's. Return the generator for shuffling."""
        self.weights.assign(state.weights)
        self.optimizer.set_weights(state.optimizer)
        self._set_non_trainable(state.non_trainable)
        shuffler = np.random.default_rng()
        shuffler.bit_generator.state = state.shuffle_state
        return shuffler

    def _call_model(self, weights: Any, sequences: Any, context: Any, training: bool = False) -> tuple[Any, Any]:
        """Run the model with these flat weights. Return its outputs, and any penalties that its layers add."""
        shapes = [variable.shape for variable in self.model.trainable_variables]
        parts = tf.split(weights, [int(np.prod(shape)) for shape in shapes])
        trainable = [tf.reshape(part, shape) for part, shape in zip(parts, shapes, strict=True)]
        outputs, non_trainable, penalties = self.model.stateless_call(
            trainable, self.model.non_trainable_variables, [sequences, context], training=training, return_losses=True
        )
        if training:
            self._set_non_trainable(non_trainable)
        return outputs, penalties

    def _train_step(self, sequences: Any, context: Any, labels: Any, output_scale: Any) -> Any:
        """Take one step of the optimiser, and return the batch's mean loss at each step ahead."""
        with tf.GradientTape() as tape:
            outputs, penalties = self._call_model(self.weights.value, sequences, context, training=True)
            loss_by_step = tf.reduce_mean(losses(self.settings.loss, labels, outputs, output_scale), axis=0)
            loss = sum(penalties, tf.reduce_mean(loss_by_step))
        self.optimizer.apply([tape.gradient(loss, self.weights.value)], [self.weights])
        return loss_by_step

    def _train_epoch(self, batches: Any, sequences: Any, context: Any, labels: Any, output_scale: Any) -> Any:
        """Train on each row of `batches`, which holds examples' positions. Return the mean loss at each step ahead."""

        def train_on_batch(i: Any, total: Any) -> tuple[Any, Any]:
            batch = [tf.gather(values, batches[i]) for values in (sequences, context, labels)]
            return i + 1, total + self._compiled_step(*batch, output_scale)

        count = tf.shape(batches)[0]
        start = [0, tf.zeros_like(output_scale)]
        _, total = tf.while_loop(lambda i, _: i < count, train_on_batch, start, parallel_iterations=1)
        return total / tf.cast(count, tf.float32)

    def predict(self, state: TrainingState, sequences: Floats, context: Floats) -> Floats:
        """Return the outputs, of shape (origins, max_horizon), of the network in this state."""
        self._set_non_trainable(state.non_trainable)
        return self._outputs(state.weights, sequences, context)

    def _outputs(self, weights: Floats, sequences: Floats, context: Floats) -> Floats:
        outputs = [
            self._compiled_call(*_tensors(weights, sequences[rows], context[rows]))[0].numpy()
            for rows in _batches(np.arange(len(sequences)), PREDICTION_BATCH_SIZE)
        ]
        return np.concatenate(outputs, dtype=np.float64)[: len(sequences)]

    def _loss_by_step(self, examples: NetworkExamples) -> Floats:
        outputs = self._outputs(self.weights.numpy(), examples.sequences, examples.context)
        values = losses(self.settings.loss, *_tensors(examples.labels, outputs, examples.output_scale))
        return np.mean(values.numpy(), axis=0, dtype=np.float64)

    def train(
        self, start: TrainingState, training: NetworkExamples, validation: NetworkExamples | None, epochs: int
    ) -> tuple[TrainingState, dict[str, list[list[float]]]]:
        """Train for up to `epochs`, with early stopping on the validation loss if there is one, else the training loss.

        Returns the final state with the best epoch's weights, and the "training" and "validation" losses by epoch and
        step ahead.
        """
        shuffler = self._restore(start)
        tensors = _tensors(training.sequences, training.context, training.labels, training.output_scale)
        # The curves show plain QLIKE, so this undoes the division by the squared scale in `losses`.
        curve_scale = training.output_scale**2 if self.settings.loss == "qlike" else 1.0
        curves: dict[str, list[list[float]]] = {"training": [], "validation": []}
        best_weights, best_loss, best_epoch = start.weights, np.inf, 0
        # An epoch ends at the weights' moving average, which would undo most of an epoch with only a few steps. So a
        # short window is passed over several times, to fill the epoch.
        count = len(training.labels)
        epoch_size = self.settings.epoch_size
        passes = ceil(epoch_size / count) if epoch_size and self.settings.short_windows else 1
        for epoch in range(epochs):
            order = np.concatenate([shuffler.permutation(count) for _ in range(passes)])[:epoch_size]
            batches = tf.constant(_batches(order, self.settings.batch_size))
            loss = self._compiled_epoch(batches, *tensors).numpy().astype(float)
            self.optimizer.finalize_variable_values([self.weights])
            curves["training"].append((loss * curve_scale).tolist())
            if not np.isfinite(loss).all():
                break
            if validation:
                loss = self._loss_by_step(validation)
                curves["validation"].append((loss * curve_scale).tolist())
            if loss.mean() < best_loss:
                best_weights, best_loss, best_epoch = self.weights.numpy(), loss.mean(), epoch
            elif epoch - best_epoch >= self.settings.patience:
                break
        return self._snapshot(best_weights, shuffler), curves


# The trainers that were used last, oldest first.
_trainers: dict[object, Trainer] = {}


def cached_trainer(settings: Network, shapes: Shapes) -> Trainer:
    """Return the trainer for these settings and shapes, which is built only if it is not in the cache."""
    model_class = type(settings)
    # A plug-in's class is made anew for each series, but the name of its module, volgrid_plugin_<digest>, changes only
    # with its code. So it is known by name, like a built-in class. A class from a notebook can change under its name.
    is_known_by_name = model_class.__module__.startswith("volgrid")
    key = (
        (model_class.__module__, model_class.__qualname__) if is_known_by_name else model_class,
        repr(settings),
        shapes,
    )
    _trainers[key] = _trainers.pop(key) if key in _trainers else Trainer(settings, shapes)
    if len(_trainers) > MAX_CACHED_TRAINERS:
        del _trainers[next(iter(_trainers))]
    return _trainers[key]
