"""The built-in loss functions for variance forecasts.

A loss that is added to `LOSSES` appears in the table `losses` and, if `is_shown`, in the report and the paper.
`loss_choice.py` turns a study's setting `loss` into a built-in loss, a member of Patton's family or a user's function.
In the formulas, y is the realized variance and f its forecast, both in squared log returns per period.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from volgrid.core.arrays import Floats
from volgrid.core.qlike import qlike
from volgrid.works import Work

PATTON = Work(
    "Patton, A. J.",
    2011,
    "Volatility forecast comparison using imperfect volatility proxies",
    "Journal of Econometrics",
    160,
    "246-256",
)


@dataclass(frozen=True)
class Loss:
    """A loss function, for which lower is better, and how it is reported.

    Attributes
    ----------
    label, meaning
        The name and the one-line explanation that readers see.
    per_period
        Takes arrays of the realized variances, the forecasts and the stand-ins, and returns each period's loss.
        A stand-in is a small variance that replaces a realized zero where the formula would be infinite.
    is_robust
        A noisy but unbiased target ranks forecasts as the true variance would (Patton, 2011), so the tests may use it.
    is_root
        The square root of the mean is reported, as for RMSE.
    in_variance_units
        The reported value is a variance per period.
    is_shown
        The report and the paper show it. The table `losses` has every loss.
    skips_zeros
        It has no value for periods whose realized variance is zero, so `per_period` returns fewer values.
    """

    label: str
    meaning: str
    per_period: Callable[[Floats, Floats, Floats], Floats]
    is_robust: bool = False
    is_root: bool = False
    in_variance_units: bool = False
    is_shown: bool = True
    skips_zeros: bool = False

    def mean(self, realized: Floats, forecast: Floats, stand_in: Floats) -> float:
        """Return the reported value: the mean loss or its root, and NaN if no period has a loss."""
        losses = self.per_period(realized, forecast, stand_in)
        mean = losses.mean() if len(losses) else np.nan
        return float(np.sqrt(mean) if self.is_root else mean)


def patton(b: float, realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    """Return each period's loss in Patton's robust family: the integral of (y - z) z^b over z from f to y.

    It is homogeneous of degree b + 2. Half the squared error has b = 0, and QLIKE has b = -2. With b < -2, a zero y
    would make the term y^(b+2) infinite. That term is the same for all models, and only there `stand_in` replaces y.
    """
    if b == -2:
        return qlike(realized, forecast, stand_in)
    if b == -1:
        return np.asarray(forecast - realized + xlogy(realized, realized / forecast))
    safe_realized = np.where(realized > 0, realized, stand_in) if b < -2 else realized
    power_difference = (safe_realized ** (b + 2) - forecast ** (b + 2)) / (b + 2)
    return np.asarray((power_difference - forecast ** (b + 1) * (realized - forecast)) / (b + 1))


def _forecast_ratios(realized: Floats, forecast: Floats) -> Floats:
    """Return f / y for the periods in which y is above zero."""
    return np.asarray(forecast[realized > 0] / realized[realized > 0])


LOSSES = {
    "qlike": Loss("QLIKE", "The mean forecast error. Zero is perfect.", qlike, is_robust=True),
    "mse": Loss("MSE", "The mean squared error.", lambda y, f, _: (y - f) ** 2, is_robust=True, is_shown=False),
    "rmse": Loss(
        "RMSE",
        "The root of the MSE, in variance per period.",
        lambda y, f, _: (y - f) ** 2,
        is_root=True,
        in_variance_units=True,
    ),
    "mae": Loss(
        "MAE", "The mean absolute error, in variance per period.", lambda y, f, _: np.abs(y - f), in_variance_units=True
    ),
    "mape": Loss(
        "MAPE",
        "Mean absolute error as a multiple of the outcome. Calm days inflate it.",
        lambda y, f, _: np.abs(_forecast_ratios(y, f) - 1),
        skips_zeros=True,
    ),
    "mae_log": Loss(
        "MAE of log variance", "", lambda y, f, _: np.abs(np.log(_forecast_ratios(y, f))), skips_zeros=True
    ),
    "rmse_log": Loss(
        "RMSE of log variance", "", lambda y, f, _: np.log(_forecast_ratios(y, f)) ** 2, is_root=True, skips_zeros=True
    ),
}
# For the replication of Wang and Lu (2024) on copper futures: the two definitions that match the values in that paper,
# and the QLIKE of its equation 16.
COPPER_LOSSES = {
    "half_mse": Loss("Half MSE", "", lambda y, f, _: (y - f) ** 2 / 2),
    "mape_of_forecast": Loss("MAPE (of the forecast)", "", lambda y, f, _: np.abs((y - f) / f)),
    "qlike_unnormalised": Loss("QLIKE (unnormalised)", "", lambda y, f, _: np.log(f) + y / f - 1),
}
ROBUST_LOSSES = [name for name, loss in LOSSES.items() if loss.is_robust]
# A ranking needs a plain mean of one loss for every period.
RANKING_LOSSES = [name for name, loss in LOSSES.items() if not loss.is_root and not loss.skips_zeros]
SHOWN_LOSSES = [name for name, loss in LOSSES.items() if loss.is_shown]
LOSS_LABELS = {name: loss.label for name, loss in (LOSSES | COPPER_LOSSES).items()}
