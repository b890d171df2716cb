"""The losses of one model's forecasts."""

from typing import Literal

import numpy as np

from volgrid.arrays import Floats
from volgrid.qlike import qlike

# Under these two, a noisy but unbiased target ranks forecasts as the true variance would.
TestLoss = Literal["qlike", "mse"]
TEST_LOSSES: tuple[TestLoss, ...] = ("qlike", "mse")


def period_losses(loss: TestLoss, realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    return qlike(realized, forecast, stand_in) if loss == "qlike" else (realized - forecast) ** 2


def average_losses(realized: Floats, forecast: Floats, stand_in: Floats) -> dict[str, float]:
    """MAPE is a fraction of the realized value. It and the log errors use the periods where that is above zero."""
    errors, positive = realized - forecast, realized > 0
    ratios = forecast[positive] / realized[positive] if positive.any() else np.array([np.nan])
    return {
        "n": len(realized),
        "qlike": float(qlike(realized, forecast, stand_in).mean()),
        "mse": float(np.mean(errors**2)),
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(np.abs(errors).mean()),
        "mape": float(np.abs(ratios - 1).mean()),
        "mae_log": float(np.abs(np.log(ratios)).mean()),
        "rmse_log": float(np.sqrt(np.mean(np.log(ratios) ** 2))),
    }


def copper_paper_losses(realized: Floats, forecast: Floats) -> dict[str, float]:
    """The definitions that match the values in Wang and Lu (2024), and the QLIKE of their equation 16."""
    errors = realized - forecast
    return {
        "half_mse": float(np.mean(errors**2) / 2),
        "mape_of_forecast": float(np.abs(errors / forecast).mean()),
        "qlike_unnormalised": float(np.mean(np.log(forecast) + realized / forecast - 1)),
    }
