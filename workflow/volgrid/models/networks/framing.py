"""Turn a history into a network's inputs and labels, and its outputs back into variances."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from volgrid.core.arrays import Floats, Ints, ahead, trailing_mean
from volgrid.models.base import History, mean_correction
from volgrid.models.information import PredictorFeatures

Scaling = Literal["relative", "standard", "minmax"]
Loss = Literal["qlike", "log_mse", "mse"]
LEVEL_PERIODS = 22
LAST_INPUTS = 3
RETURN_LIMIT = 5.0
LINEAR_MEANS = 1, 5, 66
# The linear start is the mean of two regressions. These are their ridge penalties on each term, for each step ahead and
# unit of error variance. The first is a log HAR, which expects a crisis to fade as fast as the window's few did. The
# second does not, and shrinks its slow terms, which are known far less well than the count of periods suggests.
FREE, SHRUNK, LEFT_OUT = 1e-6, 12.0, 1e12
PENALTIES = np.array([[FREE, FREE, LEFT_OUT, FREE, LEFT_OUT, FREE], [FREE, FREE, SHRUNK, LEFT_OUT, SHRUNK, FREE]])
PREDICTOR_PENALTY = 3.0
# The network itself sees the window's mean only in a long window, of this many origins.
LONG_WINDOW = 2000
# With this many origins, the network's departure from the linear start counts half at the first step.
HALF_TRUSTED = 1700.0


@dataclass(frozen=True)
class Framing:
    """Scalers learnt on one training window. A network's output is (value - centre) / output_spread.

    The value is the variance under the loss `mse`, and otherwise its logarithm. The centre is a constant, or
    under `relative` scaling the recent level at the origin, so that an untrained network forecasts that level.
    With `slopes` it is a log HAR instead, which is fitted by least squares, and `trust` shrinks the outputs towards it.
    """

    lookback: int
    scaling: Scaling
    loss: Loss
    use_returns: bool
    anchor: float = 0.0
    input_spread: float = 1.0
    output_spread: Floats | float = 1.0
    slopes: Floats | None = None
    trust: Floats | float = 1.0
    shows_mean: bool = True
    predictors: PredictorFeatures | None = None

    def fitted(self, history: History, origins: Ints) -> Self:
        values = self._transform(history, history.variance)
        anchor, spread = (values.min(), np.ptp(values)) if self.scaling == "minmax" else (values.mean(), values.std())
        output_spread = spread = spread or 1.0
        if self.scaling == "relative":
            anchor = self._level(history)[origins].mean()
            errors = ahead(values, history.max_horizon)[origins] - self._level(history)[origins, None]
            output_spread = np.clip(errors.std(axis=0), spread / 100, 1.0 if self.loss != "mse" else np.inf)
        predictors = PredictorFeatures.fit(history, self._log_level(history), LEVEL_PERIODS - 1)
        return replace(self, anchor=anchor, input_spread=spread, output_spread=output_spread, predictors=predictors)

    def with_linear_start(self, history: History, training_origins: int) -> Self:
        """Only logs that are relative to the recent level have one."""
        if self.scaling != "relative" or self.loss == "mse":
            return self
        steps = history.max_horizon
        origins = np.arange(min(LINEAR_MEANS[-1], self.lookback) - 1, len(history) - steps)
        terms, centre = self._linear_terms(history, origins), self.centre(history, origins)
        outcomes = ahead(history.log_variance, steps)[origins] - centre
        of_predictors = np.full((len(PENALTIES), terms.shape[1] - PENALTIES.shape[1]), PREDICTOR_PENALTY)
        penalties = (
            np.hstack([of_predictors, PENALTIES])[:, None, :]
            * (np.arange(1, steps + 1) * self.output_spread**2)[:, None]
        )
        squares = terms.T @ terms + penalties[..., None] * np.eye(terms.shape[1])
        slopes = np.linalg.solve(squares, (outcomes.T @ terms)[None, :, :, None])[..., 0].mean(axis=0).T
        if self.loss == "qlike":
            slopes[-1] += np.log(mean_correction(history, origins, np.exp(centre + terms @ slopes)))
        trust = 1 / (1 + (HALF_TRUSTED / training_origins) ** 2 * np.sqrt(np.arange(1, steps + 1)))
        return replace(self, slopes=slopes, trust=trust, shows_mean=training_origins >= LONG_WINDOW)

    def _linear_terms(self, history: History, origins: Ints) -> Floats:
        """Predictors; recent means and the window's, each over the level; the last again if above it; a constant."""
        centre = self.centre(history, origins)
        means = np.column_stack([self._mean(history, periods)[origins] for periods in LINEAR_MEANS])
        pull = self.anchor - centre
        return np.hstack(
            [self._predictors(history)[origins], means - centre, pull, np.maximum(pull, 0), np.ones_like(centre)]
        )

    def _log_level(self, history: History) -> Floats:
        return history.log(trailing_mean(history.variance, LEVEL_PERIODS))

    def _predictors(self, history: History) -> Floats:
        assert self.predictors
        return self.predictors.of(history, self._log_level(history))

    def _start(self, history: History, origins: Ints) -> Floats:
        """What an output of zero stands for."""
        centre = self.centre(history, origins)
        return centre if self.slopes is None else centre + self._linear_terms(history, origins) @ self.slopes

    def _transform(self, history: History, variances: Floats) -> Floats:
        return variances if self.loss == "mse" else history.log(variances)

    def _mean(self, history: History, periods: int) -> Floats:
        return self._transform(history, trailing_mean(history.variance, min(periods, self.lookback)))

    def _level(self, history: History) -> Floats:
        return self._mean(history, 1 if history.estimator.overlaps else LEVEL_PERIODS)

    def centre(self, history: History, origins: Ints) -> Floats:
        relative = self.scaling == "relative"
        return self._level(history)[origins, None] if relative else np.full((len(origins), 1), self.anchor)

    def inputs(self, history: History, origins: Ints) -> tuple[Floats, Floats]:
        """The sequences, shape (origins, lookback, channels), and what the head sees beside the encoder."""
        rows, centre = origins - self.lookback + 1, self.centre(history, origins)
        values = sliding_window_view(self._transform(history, history.variance), self.lookback)[rows]
        channels = [(values - centre) / self.input_spread]
        if self.use_returns:
            returns = sliding_window_view(history.returns, self.lookback)[rows]
            size = np.sqrt(np.mean(returns[:, -LEVEL_PERIODS:] ** 2, axis=1) + history.floor[origins])
            channels.append(np.clip(returns / size[:, None], -RETURN_LIMIT, RETURN_LIMIT))
        sequences, predictors = np.stack(channels, axis=-1), self._predictors(history)[origins]
        if self.scaling != "relative":
            return sequences, predictors
        means = np.column_stack([self._mean(history, periods)[origins] for periods in (5, 10, 66)])
        levels = np.hstack([means, np.full_like(centre, self.anchor)]) - centre
        levels[:, -1] *= self.shows_mean
        levels /= np.max(self.output_spread)
        return sequences, np.hstack([levels, sequences[:, -LAST_INPUTS:].reshape(len(origins), -1) / 2, predictors])

    def labels(self, history: History, origins: Ints) -> Floats:
        """Variance over the centre for QLIKE, which takes zeros as they are, and otherwise the ideal output."""
        centre = self._start(history, origins)
        if self.loss == "qlike":
            return history.labels[origins] / np.exp(centre)
        values = ahead(self._transform(history, history.variance), history.max_horizon)
        return (values[origins] - centre) / self.output_spread

    def variances(self, history: History, origins: Ints, outputs: Floats) -> Floats:
        values = self._start(history, origins) + outputs * self.trust * self.output_spread
        return values if self.loss == "mse" else np.exp(values)
