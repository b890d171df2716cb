"""Measure how often the printed VaR and intervals held: python benchmarks/risk_coverage.py PANEL [MODEL]

PANEL is a file of many assets' daily bars. Each asset's squared returns are forecast alone, by `pooled` unless another
model is named. The summary is the table "Measured coverage" in docs/accuracy.md, and details go to results/coverage/.
A *printed* variance is the one that the user sees: the model's *raw* forecast, corrected for any significant past bias.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.api.arguments import prepare_forecast
from volgrid.risk.backtests import fissler_ziegel
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.risk.intervals import variance_intervals
from volgrid.risk.tails import tail_forecasts
from volgrid.run.study_run import Run

FOLDER = Path("results/coverage")
# The horizons are in days.
MONTH = 22
VAR_HORIZONS = (1, 10, MONTH)
INTERVAL_HORIZONS = (1, 5, MONTH, 63, 252)


def coverage(history: ForecastHistory) -> dict[str, float]:
    """Return one asset's figures, over the origins that have a VaR and are followed by a whole month.

    Violations are shares of those origins, for the VaR at the first level, 1%. "By root" scales the one-day VaR and ES
    by sqrt(10). "fz" is the Fissler-Ziegel loss of the ten-day VaR and ES.
    """
    origins = np.arange(history.risk.min_history, len(history) - MONTH)
    origins = origins[np.isfinite(history.horizon_return(MONTH)[origins])]
    returns = {horizon: history.horizon_return(horizon)[origins] for horizon in VAR_HORIZONS}
    tails = {horizon: tail_forecasts(history, origins, horizon) for horizon in VAR_HORIZONS}
    var_by_root = np.sqrt(10) * tails[1].var[:, 0]
    es_by_root = np.sqrt(10) * tails[1].es[:, 0]
    level = history.risk.levels[0]
    monthly = {"printed": history.variance(origins, MONTH), "raw": history.paths[origins, :MONTH].mean(axis=1)}
    ratios = {name: history.realized(MONTH)[origins] / forecast for name, forecast in monthly.items()}
    return {
        "days": len(origins),
        **{f"qlike {name}": np.mean(ratio - np.log(ratio) - 1) for name, ratio in ratios.items()},
        "rescaled": np.mean(monthly["printed"] != monthly["raw"]),
        **{f"{days}-day violations": np.mean(returns[days] < -tails[days].var[:, 0]) for days in VAR_HORIZONS},
        "with drift": np.mean(history.drift(origins) != 0),
        "with autocorrelation": np.mean(history.variance_ratio(origins, MONTH) != 1),
        "10-day by root": np.mean(returns[10] < -var_by_root),
        "fz": fissler_ziegel(returns[10], tails[10].var[:, 0], tails[10].es[:, 0], level).mean(),
        "fz by root": fissler_ziegel(returns[10], var_by_root, es_by_root, level).mean(),
        **{f"interval {days}": variance_intervals(history, origins, days).coverage for days in INTERVAL_HORIZONS},
    }


def year_end_volatilities(history: ForecastHistory, times: pd.Series, periods_per_year: float) -> pd.DataFrame:
    """Return the next month's annualised volatility as printed on the last day of each year, and as realized."""
    origin_times = times.tail(len(history)).reset_index(drop=True)
    year_ends = np.flatnonzero(origin_times.dt.year.diff(-1) < 0)
    variances = {"printed": history.variance(year_ends, MONTH), "realized": history.realized(MONTH)[year_ends]}
    return np.sqrt(periods_per_year * pd.DataFrame(variances, origin_times[year_ends])).dropna()


def print_summary(assets: pd.DataFrame, year_ends: pd.DataFrame) -> None:
    """Print each figure's extremes and its mean over all days, and then the ten worst forecasts from a year's end."""
    days = assets["days"]
    all_days = assets.mul(days, axis=0).sum() / assets.notna().mul(days, axis=0).sum()
    print(assets.agg(["min", "idxmin", "max", "idxmax"]).T.assign(all_days=all_days).to_string())
    print(f"The FZ loss is below the square root's on {(assets['fz'] < assets['fz by root']).sum()} of {len(assets)}.")
    misses = year_ends.assign(ratio=year_ends["printed"] / year_ends["realized"])
    worst_first = np.argsort(-np.abs(np.log(misses["ratio"])))
    print(misses["ratio"].describe(), misses.iloc[worst_first[:10]], sep="\n")


def main(panel_file: str, model: str = "pooled") -> None:
    panel = prepare_forecast(panel_file, model, "close", {"max_horizon": max(INTERVAL_HORIZONS)})
    figures = {}
    volatilities = {}
    for asset, facts in panel.data.assets.items():
        alone = Run(panel.study, panel.data.only(asset))
        forecasts = alone.forecasts(asset, "close")
        history = alone.outlook_histories(forecasts).histories[model]
        figures[asset] = coverage(history)
        volatilities[asset] = year_end_volatilities(history, forecasts.series["time"], facts.periods_per_year)
    assets = pd.DataFrame(figures).T
    year_ends = pd.concat(volatilities)
    FOLDER.mkdir(parents=True, exist_ok=True)
    assets.to_csv(FOLDER / "assets.csv")
    year_ends.to_csv(FOLDER / "year_ends.csv")
    print("Stopped:", {asset: refusal.reason for asset, refusal in panel.data.refused.items()})
    # Short histories have no record of the longest intervals.
    print_summary(assets.dropna(axis=1, how="all"), year_ends)


if __name__ == "__main__":
    main(*sys.argv[1:])
