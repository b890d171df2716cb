"""What a model says from the last bar, in close-to-close terms."""

from typing import Any

import numpy as np
import pandas as pd

from volgrid.arrays import Floats, ahead, running_mean, trailing_mean
from volgrid.data import calendar
from volgrid.evaluation.options import Risk
from volgrid.evaluation.risk import close_to_close_scale, simulate_tails

INTERVAL = 0.8
CALENDAR_PERIODS = 750


def following_returns(series: pd.DataFrame, origins: int) -> Floats:
    """The return after each of the last `origins` periods."""
    return ahead(series["return"].to_numpy(), 1)[-origins:, 0]


def spans(times: pd.Series) -> dict[str, int]:
    """The periods in a day, a week and a month of the asset's own recent calendar."""
    times = times.tail(CALENDAR_PERIODS)
    periods_per_year = calendar.periods_per_year(times)
    week = max(round(periods_per_year * 7 / 365.25), 1)
    if periods_per_year < 200:
        return {"period": 1}
    if periods_per_year < 400:
        return {"day": 1, "week": week, "month": 30 if week == 7 else 22}
    day = int(times.groupby(times.dt.date).size().median())
    return {"hour": 1, "day": day, "week": week, "month": round(periods_per_year / 12)}


def term_structure(paths: Floats, following: Floats, periods_per_year: float, risk: Risk) -> pd.DataFrame:
    """The last path: each step's variance, and the annualised close-to-close volatility up to that step."""
    scale = close_to_close_scale(paths[:, 0], following, risk)[-1]
    volatility = np.sqrt(running_mean(paths[-1]) * scale * periods_per_year)
    note = f"rescaling needs {risk.min_history} earlier forecasts" if np.isnan(scale) else ""
    steps = np.arange(1, paths.shape[1] + 1)
    return pd.DataFrame({"horizon": steps, "variance": paths[-1], "volatility": volatility, "note": note})


def span_outlook(
    paths: Floats, series: pd.DataFrame, steps: int, periods_per_year: float, risk: Risk
) -> dict[str, float]:
    """Annualised volatility over the next `steps` periods, with an interval for what will be realized.

    The interval is the range of past ratios of realized to forecast; `coverage` is how often that rule held.
    """
    squares = series["return"].to_numpy() ** 2
    scale = close_to_close_scale(paths[:, 0], following_returns(series, len(paths)), risk)
    expected = paths[:, :steps].mean(axis=1) * scale
    ratios = pd.Series(ahead(squares, steps)[-len(paths) :].mean(axis=1) / expected)
    known = ratios.shift(steps).rolling(risk.window, min(max(risk.min_history // 2, 5 * steps), risk.window))
    low, high = known.quantile((1 - INTERVAL) / 2), known.quantile((1 + INTERVAL) / 2)
    tested = low.notna() & ratios.notna()
    volatility = np.sqrt(expected[-1] * periods_per_year)
    return {
        "periods": steps,
        "volatility": volatility,
        "low": volatility * np.sqrt(low.iloc[-1]),
        "high": volatility * np.sqrt(high.iloc[-1]),
        "coverage": ratios.between(low, high)[tested].mean(),
        "percentile": float(np.mean(trailing_mean(squares, 22)[21:] < expected[-1])),
    }


def outlook(paths: Floats, series: pd.DataFrame, periods_per_year: float, risk: Risk) -> dict[str, Any]:
    tails = simulate_tails(paths[:, 0], following_returns(series, len(paths)), risk)
    reachable = {name: n for name, n in spans(series["time"]).items() if n <= paths.shape[1]}
    return {
        "volatility": {name: span_outlook(paths, series, n, periods_per_year, risk) for name, n in reachable.items()},
        "interval": INTERVAL,
        "risk": [{"level": p, "var": tails.var[-1, i], "es": tails.es[-1, i]} for i, p in enumerate(risk.levels)],
        "variance_path": paths[-1].tolist(),
    }
