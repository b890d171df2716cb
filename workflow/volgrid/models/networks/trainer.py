"""The training loop: one XLA-compiled step with a fixed batch shape, compiled once for all refits."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from volgrid.core.arrays import Floats, Ints
from volgrid.core.errors import VolgridError
from volgrid.models.base import History
from volgrid.models.networks.framing import Framing
from volgrid.models.networks.kinds import Network, Progress
from volgrid.models.networks.layers import with_head
from volgrid.models.networks.runtime import USE_XLA, keras, seeded, tf

PREDICT_BATCH, KEPT_TRAINERS = 64, 8
Shapes = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Examples:
    sequences: Floats
    context: Floats
    labels: Floats
    spread: Floats

    @classmethod
    def of(cls, framing: Framing, history: History, origins: Ints) -> Self:
        spread = np.broadcast_to(framing.output_spread, history.max_horizon)
        return cls(*framing.inputs(history, origins), framing.labels(history, origins), spread)

    @property
    def shapes(self) -> Shapes:
        """Of one example's sequence, context and labels."""
        return self.sequences.shape[1:], self.context.shape[1:], self.labels.shape[1:]


def build(settings: Network, shapes: Shapes) -> Any:
    """The Keras model from [sequences, context] to one output for each step ahead."""
    sequences, context = keras.Input(shapes[0]), keras.Input(shapes[1])
    features = settings.encode(sequences)
    if not isinstance(features, keras.KerasTensor):
        raise VolgridError(f"encode must return the output of its last layer, not {type(features).__name__}")
    features = keras.layers.Flatten()(features) if len(features.shape) > 2 else features
    outputs = with_head(features, context, settings.dense, settings.dropout, shapes[2][0])
    return keras.Model([sequences, context], outputs)


def losses(loss: str, labels: Any, outputs: Any, spread: Any) -> Any:
    """The loss of each example and step. Dividing QLIKE by the squared spread gives all steps a like weight."""
    if loss != "qlike":
        return (labels - outputs) ** 2
    log_forecast = outputs * spread
    log_label = tf.math.log(tf.where(labels > 0, labels, 0.1))
    return (labels * tf.exp(-log_forecast) + log_forecast - log_label - 1) / spread**2


def _tensors(*arrays: Floats) -> list[Any]:
    return [tf.constant(np.asarray(array, dtype=np.float32)) for array in arrays]


class Trainer:
    """Owns the Keras model and its compiled functions.

    All weights live in one flat variable: the optimiser's work for each of dozens of small ones would take longer
    to compile and to run than the network itself.
    """

    def __init__(self, settings: Network, shapes: Shapes) -> None:
        self.settings = settings
        with seeded(settings.seed):
            self.model = build(settings, shapes)
        fresh_weights = np.concatenate([variable.numpy().ravel() for variable in self.model.trainable_variables])
        self.weights = keras.Variable(fresh_weights)
        self.optimizer = keras.optimizers.Adam(
            settings.learning_rate,
            weight_decay=settings.weight_decay or None,
            global_clipnorm=settings.clip_norm,
            use_ema=settings.averaging > 0,
            ema_momentum=settings.averaging,
        )
        self.optimizer.build([self.weights])
        self.fresh = self._progress(fresh_weights, np.random.default_rng(settings.seed))
        examples = [*(tf.TensorSpec((None, *shape)) for shape in shapes), tf.TensorSpec(shapes[2])]
        batches = tf.TensorSpec((None, settings.batch_size), tf.int64)
        self._step = tf.function(self._train_step, jit_compile=USE_XLA, autograph=False)
        self._epoch = tf.function(self._train_epoch, input_signature=[batches, *examples], autograph=False)
        self._forward = tf.function(self._call, jit_compile=USE_XLA, autograph=False)

    def _progress(self, weights: Floats, random: np.random.Generator) -> Progress:
        optimizer = [variable.numpy() for variable in self.optimizer.variables]
        untrained = [variable.numpy() for variable in self.model.non_trainable_variables]
        return Progress(weights, optimizer, untrained, random.bit_generator.state)

    def _set_untrained(self, values: list[Any]) -> None:
        for variable, value in zip(self.model.non_trainable_variables, values, strict=True):
            variable.assign(value)

    def _restore(self, progress: Progress) -> np.random.Generator:
        """Forget whatever the trainer did last, which may have been for another asset."""
        self.weights.assign(progress.weights)
        self.optimizer.set_weights(progress.optimizer)
        self._set_untrained(progress.untrained)
        random = np.random.default_rng()
        random.bit_generator.state = progress.shuffling
        return random

    def _call(self, weights: Any, sequences: Any, context: Any, training: bool = False) -> tuple[Any, Any]:
        """The outputs, and the penalties that the layers add to the loss."""
        shapes, untrained = [own.shape for own in self.model.trainable_variables], self.model.non_trainable_variables
        parts = tf.split(weights, [int(np.prod(shape)) for shape in shapes])
        values = [tf.reshape(part, shape) for part, shape in zip(parts, shapes, strict=True)]
        outputs, advanced, penalties = self.model.stateless_call(
            values, untrained, [sequences, context], training=training, return_losses=True
        )
        if training:
            self._set_untrained(advanced)
        return outputs, penalties

    def _train_step(self, sequences: Any, context: Any, labels: Any, spread: Any) -> Any:
        with tf.GradientTape() as tape:
            outputs, penalties = self._call(self.weights.value, sequences, context, training=True)
            by_step = tf.reduce_mean(losses(self.settings.loss, labels, outputs, spread), axis=0)
            loss = sum(penalties, tf.reduce_mean(by_step))
        self.optimizer.apply([tape.gradient(loss, self.weights.value)], [self.weights])
        return by_step

    def _train_epoch(self, batches: Any, sequences: Any, context: Any, labels: Any, spread: Any) -> Any:
        def body(i: Any, total: Any) -> tuple[Any, Any]:
            batch = [tf.gather(values, batches[i]) for values in (sequences, context, labels)]
            return i + 1, total + self._step(*batch, spread)

        count = tf.shape(batches)[0]
        _, total = tf.while_loop(lambda i, _: i < count, body, [0, tf.zeros_like(spread)], parallel_iterations=1)
        return total / tf.cast(count, tf.float32)

    def predict(self, progress: Progress, sequences: Floats, context: Floats) -> Floats:
        self._set_untrained(progress.untrained)
        return self._outputs(progress.weights, sequences, context)

    def _outputs(self, weights: Floats, sequences: Floats, context: Floats) -> Floats:
        batches = _in_batches(np.arange(len(sequences)), PREDICT_BATCH)
        outputs = [self._forward(*_tensors(weights, sequences[rows], context[rows]))[0].numpy() for rows in batches]
        return np.concatenate(outputs, dtype=np.float64)[: len(sequences)]

    def _loss_by_step(self, examples: Examples) -> Floats:
        outputs = self._outputs(self.weights.numpy(), examples.sequences, examples.context)
        values = losses(self.settings.loss, *_tensors(examples.labels, outputs, examples.spread))
        return np.mean(values.numpy(), axis=0, dtype=np.float64)

    def train(
        self, start: Progress, training: Examples, validation: Examples | None, epochs: int
    ) -> tuple[Progress, dict[str, list[list[float]]]]:
        """Returns the progress with the best epoch's weights, and the loss by epoch and step."""
        best, random = start.weights, self._restore(start)
        data = _tensors(training.sequences, training.context, training.labels, training.spread)
        unit = training.spread**2 if self.settings.loss == "qlike" else 1.0
        curves: dict[str, list[list[float]]] = {"training": [], "validation": []}
        best_loss, best_epoch = np.inf, 0
        # An epoch ends at the weights' moving average, which would undo most of one that had only a few steps.
        count, size = len(training.labels), self.settings.epoch_size
        passes = -(-size // count) if size and self.settings.short_windows else 1
        for epoch in range(epochs):
            order = np.concatenate([random.permutation(count) for _ in range(passes)])[:size]
            loss = self._epoch(tf.constant(_in_batches(order, self.settings.batch_size)), *data).numpy().astype(float)
            self.optimizer.finalize_variable_values([self.weights])
            curves["training"].append((loss * unit).tolist())
            if not np.isfinite(loss).all():
                break
            if validation:
                loss = self._loss_by_step(validation)
                curves["validation"].append((loss * unit).tolist())
            if loss.mean() < best_loss:
                best, best_loss, best_epoch = self.weights.numpy(), loss.mean(), epoch
            elif epoch - best_epoch >= self.settings.patience:
                break
        return self._progress(best, random), curves


_trainers: dict[object, Trainer] = {}


def compiled(settings: Network, shapes: Shapes) -> Trainer:
    """A plug-in's class is made anew for each walk, but its module's name changes only with its code."""
    kind = type(settings)
    key = (
        (kind.__module__, kind.__qualname__) if kind.__module__.startswith("volgrid") else kind,
        repr(settings),
        shapes,
    )
    _trainers[key] = _trainers.pop(key) if key in _trainers else Trainer(settings, shapes)
    if len(_trainers) > KEPT_TRAINERS:
        del _trainers[next(iter(_trainers))]
    return _trainers[key]


def _in_batches(rows: Ints, size: int) -> Ints:
    """Batches of one shape; the last is filled up from the first."""
    return np.resize(rows, (-(-len(rows) // size), size))
