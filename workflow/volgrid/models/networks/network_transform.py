"""Turn a history into a network's inputs and labels, and the network's outputs back into variances.

A network does not forecast the variance itself, but its departure from a *baseline*:

    value = baseline + output * output_weights * output_scale

The *value* is the variance under the loss `mse`, and otherwise its logarithm. By default the baseline is a linear
forecast, the *linear start*, since a few years of data are too few to train a network from nothing. Without a linear
start, the baseline is the *centre*: the *level* (the value of the recent mean variance) under `relative` scaling, and a
constant under the other scalings, which are there to replicate papers. `output_weights` shrink only the forecasts, and
play no part in training. docs/accuracy.md says on which data the constants were tuned.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from volgrid.core.arrays import Floats, Ints, future_windows, trailing_mean
from volgrid.models.base import History, mean_correction
from volgrid.models.predictor_features import PredictorFeatures

Scaling = Literal["relative", "standard", "minmax"]
TrainingLoss = Literal["qlike", "log_mse", "mse"]

# The recent level is the mean variance over this many periods, as in a HAR's monthly term.
LEVEL_PERIODS = 22
# An input return is clipped at this many recent standard deviations, so that one crash cannot saturate the network.
MAX_STANDARDISED_RETURN = 5.0
# The scale of an output is at least the inputs' scale over this, so that an easy step does not get a huge weight.
MAX_SCALE_RATIO = 100
# The output layer sees the means over these numbers of periods, so that the encoder need not learn the HAR terms.
CONTEXT_MEAN_PERIODS = (5, 10, 66)
# The output layer also sees this many of the latest inputs, at half their size.
CONTEXT_LAST_PERIODS = 3
# With a linear start, the output layer sees the window's mean only from this many training origins on. A shorter window
# says little about the long-run mean.
LONG_WINDOW_ORIGINS = 2000

# The linear start regresses on the means over these numbers of periods, each relative to the level.
LINEAR_MEAN_PERIODS = (1, 5, 66)
# The linear start's ridge penalties are multiplied by the step and by its error variance. These three leave a term
# free, shrink it, and leave it out.
FREE = 1e-6
SHRUNK = 12.0
LEFT_OUT = 1e12
# The linear start is the mean of two regressions, with a row of penalties for each. The columns are the three means,
# the distance to the window's mean, the positive part of that distance, and the constant.
LINEAR_PENALTIES = np.array(
    [
        # A log HAR. It expects a crisis to fade as fast as the window's few crises did.
        [FREE, FREE, LEFT_OUT, FREE, LEFT_OUT, FREE],
        # The second reverts to the mean only from below. It shrinks its slow terms, which are known far less well than
        # the number of periods suggests.
        [FREE, FREE, SHRUNK, LEFT_OUT, SHRUNK, FREE],
    ]
)
# The penalty on a predictor's features. It is mild, and keeps a useless predictor from adding much noise.
PREDICTOR_PENALTY = 3.0
# With this many training origins, the network's output counts half at the first step. With fewer origins, and at later
# steps, the forecast stays nearer to the linear start.
HALF_WEIGHT_ORIGINS = 1700.0


@dataclass(frozen=True)
class NetworkTransform:
    """The transformations around a network.

    The first four fields are the network's settings. `fitted` and `with_linear_start` estimate the rest.

    Attributes
    ----------
    lookback : int
        The number of periods in an input sequence.
    scaling, loss : str
    use_returns : bool
        Whether the sequences have the returns as a second channel.
    location : float
        The training window's mean value, its minimum under `minmax` scaling, or its mean level under `relative`.
    input_scale : float
        The standard deviation of the window's values, or their range under `minmax` scaling.
    output_scale : ndarray of shape (max_horizon,), or float
        Under `relative` scaling, each step's standard deviation of the value less the level. Otherwise `input_scale`.
    linear_coefficients : ndarray of shape (terms, max_horizon), or None
        The coefficients of the linear start, if there is one.
    output_weights : ndarray of shape (max_horizon,), or 1
        The share of the network's departure from the linear start that counts at each step.
    shows_window_mean : bool
        Whether the output layer sees the distance from the level to `location`.
    predictors : PredictorFeatures or None
    """

    lookback: int
    scaling: Scaling
    loss: TrainingLoss
    use_returns: bool
    location: float = 0.0
    input_scale: float = 1.0
    output_scale: Floats | float = 1.0
    linear_coefficients: Floats | None = None
    output_weights: Floats | float = 1.0
    shows_window_mean: bool = True
    predictors: PredictorFeatures | None = None

    def fitted(self, history: History, origins: Ints) -> Self:
        """Return a copy with the scales of a training window, whose training examples start at these origins."""
        values = self._to_values(history, history.variance)
        location, scale = (values.min(), np.ptp(values)) if self.scaling == "minmax" else (values.mean(), values.std())
        output_scale = scale = scale or 1.0
        if self.scaling == "relative":
            level = self._level(history)[origins]
            location = level.mean()
            errors = future_windows(values, history.max_horizon)[origins] - level[:, None]
            output_scale = np.clip(errors.std(axis=0), scale / MAX_SCALE_RATIO, np.inf if self.loss == "mse" else 1.0)
        predictors = PredictorFeatures.fit(history, _log_level(history), first_row=LEVEL_PERIODS - 1)
        return replace(self, location=location, input_scale=scale, output_scale=output_scale, predictors=predictors)

    def with_linear_start(self, history: History, training_origins: int) -> Self:
        """Return a copy with a linear start, fitted on the whole window. Only relative scaling in logs can have one."""
        if self.scaling != "relative" or self.loss == "mse":
            return self
        steps = np.arange(1, history.max_horizon + 1)
        origins = np.arange(min(LINEAR_MEAN_PERIODS[-1], self.lookback) - 1, len(history) - history.max_horizon)
        terms = self._linear_terms(history, origins)
        centre = self._centre(history, origins)
        outcomes = future_windows(history.log_variance, history.max_horizon)[origins] - centre
        predictor_terms = terms.shape[1] - LINEAR_PENALTIES.shape[1]
        penalties = np.hstack([np.full((len(LINEAR_PENALTIES), predictor_terms), PREDICTOR_PENALTY), LINEAR_PENALTIES])
        # All the ridge regressions are solved at once, along the leading axes (regression, step).
        penalties = penalties[:, None, :] * (steps * self.output_scale**2)[:, None]
        normal_matrices = terms.T @ terms + penalties[..., None] * np.eye(terms.shape[1])
        solutions = np.linalg.solve(normal_matrices, (outcomes.T @ terms)[None, :, :, None])[..., 0]
        coefficients = solutions.mean(axis=0).T
        if self.loss == "qlike":
            # QLIKE asks for the mean of the variance, so the constant takes up the bias of the logarithm.
            coefficients[-1] += np.log(mean_correction(history, origins, np.exp(centre + terms @ coefficients)))
        return replace(
            self,
            linear_coefficients=coefficients,
            output_weights=1 / (1 + (HALF_WEIGHT_ORIGINS / training_origins) ** 2 * np.sqrt(steps)),
            shows_window_mean=training_origins >= LONG_WINDOW_ORIGINS,
        )

    def inputs(self, history: History, origins: Ints) -> tuple[Floats, Floats]:
        """Return the network's two inputs.

        The sequences, of shape (origins, lookback, channels), go to the encoder. The context, of shape
        (origins, features), goes straight to the output layer.
        """
        first_rows = origins - self.lookback + 1
        centre = self._centre(history, origins)
        values = sliding_window_view(self._to_values(history, history.variance), self.lookback)[first_rows]
        channels = [(values - centre) / self.input_scale]
        if self.use_returns:
            returns = sliding_window_view(history.returns, self.lookback)[first_rows]
            recent_sd = np.sqrt(np.mean(returns[:, -LEVEL_PERIODS:] ** 2, axis=1) + history.floor[origins])
            channels.append(np.clip(returns / recent_sd[:, None], -MAX_STANDARDISED_RETURN, MAX_STANDARDISED_RETURN))
        sequences = np.stack(channels, axis=-1)
        predictors = self._predictor_features(history, origins)
        if self.scaling != "relative":
            return sequences, predictors
        window_mean = np.full_like(centre, self.location) if self.shows_window_mean else centre
        means = np.hstack([self._means(history, origins, CONTEXT_MEAN_PERIODS), window_mean])
        last_inputs = sequences[:, -CONTEXT_LAST_PERIODS:].reshape(len(origins), -1) / 2
        return sequences, np.hstack([(means - centre) / np.max(self.output_scale), last_inputs, predictors])

    def labels(self, history: History, origins: Ints) -> Floats:
        """Return the training labels, of shape (origins, max_horizon).

        Under QLIKE they are the variance over exp(baseline), which may be zero. Otherwise they are the ideal outputs.
        """
        baseline = self._baseline(history, origins)
        if self.loss == "qlike":
            return history.labels[origins] / np.exp(baseline)
        values = future_windows(self._to_values(history, history.variance), history.max_horizon)
        return (values[origins] - baseline) / self.output_scale

    def variances(self, history: History, origins: Ints, outputs: Floats) -> Floats:
        """Turn the network's outputs, of shape (origins, max_horizon), into variances."""
        values = self._baseline(history, origins) + outputs * self.output_weights * self.output_scale
        return values if self.loss == "mse" else np.exp(values)

    def _to_values(self, history: History, variances: Floats) -> Floats:
        return variances if self.loss == "mse" else history.log(variances)

    def _mean(self, history: History, periods: int) -> Floats:
        """Return the value of the mean variance over the last `periods`, or over the lookback if that is shorter."""
        return self._to_values(history, trailing_mean(history.variance, min(periods, self.lookback)))

    def _means(self, history: History, origins: Ints, lengths: tuple[int, ...]) -> Floats:
        return np.column_stack([self._mean(history, periods)[origins] for periods in lengths])

    def _level(self, history: History) -> Floats:
        """Return the recent level at each period. A rolling estimator is a mean already, and is its own level."""
        return self._mean(history, 1 if history.estimator.overlaps else LEVEL_PERIODS)

    def _centre(self, history: History, origins: Ints) -> Floats:
        """Return the value that is subtracted from the inputs, in the shape (origins, 1)."""
        if self.scaling == "relative":
            return self._level(history)[origins, None]
        return np.full((len(origins), 1), self.location)

    def _baseline(self, history: History, origins: Ints) -> Floats:
        """Return the value that an output of zero forecasts."""
        centre = self._centre(history, origins)
        if self.linear_coefficients is None:
            return centre
        return centre + self._linear_terms(history, origins) @ self.linear_coefficients

    def _linear_terms(self, history: History, origins: Ints) -> Floats:
        """Return the linear start's regressors: the predictors' features, and then the columns of LINEAR_PENALTIES."""
        centre = self._centre(history, origins)
        distance_to_mean = self.location - centre
        return np.hstack(
            [
                self._predictor_features(history, origins),
                self._means(history, origins, LINEAR_MEAN_PERIODS) - centre,
                distance_to_mean,
                np.maximum(distance_to_mean, 0),
                np.ones_like(centre),
            ]
        )

    def _predictor_features(self, history: History, origins: Ints) -> Floats:
        assert self.predictors
        return self.predictors.transform(history, _log_level(history))[origins]


def _log_level(history: History) -> Floats:
    """Return the level against which predictors are measured. It is in logs whatever the network's settings are."""
    return history.log(trailing_mean(history.variance, LEVEL_PERIODS))
