"""Does what is printed hold? python benchmarks/risk_coverage.py PANEL [MODEL]

Each asset is forecast alone, by `pooled` unless another model is named. Details go to results/coverage/.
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

MONTH, YEAR, LEVEL = 22, 252, 0.01


def figures(track: ForecastHistory) -> dict[str, float]:
    origins = np.arange(track.risk.min_history, len(track) - MONTH)
    origins = origins[np.isfinite(track.horizon_return(MONTH)[origins])]
    one, ten, root = tail_forecasts(track, origins, 1), tail_forecasts(track, origins, 10), np.sqrt(10)
    day, days = track.horizon_return(1)[origins], track.horizon_return(10)[origins]
    printed, raw = track.variance(origins, MONTH), track.paths[origins, :MONTH].mean(axis=1)
    month = track.realized(MONTH)[origins]
    return {
        "days": len(origins),
        "qlike printed": np.mean(month / printed - np.log(month / printed) - 1),
        "qlike raw": np.mean(month / raw - np.log(month / raw) - 1),
        "rescaled": np.mean(printed != raw),
        "1-day violations": np.mean(day < -one.var[:, 0]),
        "10-day violations": np.mean(days < -ten.var[:, 0]),
        "22-day violations": np.mean(
            track.horizon_return(MONTH)[origins] < -tail_forecasts(track, origins, MONTH).var[:, 0]
        ),
        "with drift": np.mean(track.drift(origins) != 0),
        "with autocorrelation": np.mean(track.variance_ratio(origins, MONTH) != 1),
        "10-day by root": np.mean(days < -root * one.var[:, 0]),
        "fz": fissler_ziegel(days, ten.var[:, 0], ten.es[:, 0], LEVEL).mean(),
        "fz by root": fissler_ziegel(days, root * one.var[:, 0], root * one.es[:, 0], LEVEL).mean(),
        **{f"interval {h}": variance_intervals(track, origins, h).coverage for h in (1, 5, MONTH, 63, YEAR)},
    }


def year_ends(track: ForecastHistory, times: pd.Series, per_year: float) -> pd.DataFrame:
    times = times.tail(len(track)).reset_index(drop=True)
    origins = np.flatnonzero(times.dt.year.diff(-1) < 0)
    variances = {"printed": track.variance(origins, MONTH), "realized": track.realized(MONTH)[origins]}
    return pd.DataFrame({name: np.sqrt(per_year * v) for name, v in variances.items()}, times[origins]).dropna()


def main(panel: str, model: str = "pooled") -> None:
    run, rows, ends = prepare_forecast(panel, model, "close", {"max_horizon": YEAR}), {}, {}
    for name, facts in run.data.assets.items():
        alone = Run(run.study, run.data.only(name))
        forecasts = alone.forecasts(name, "close")
        track = alone.outlook_histories(forecasts).histories[model]
        rows[name], ends[name] = figures(track), year_ends(track, forecasts.series["time"], facts.periods_per_year)
    table, years, folder = pd.DataFrame(rows).T, pd.concat(ends), Path("results/coverage")
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / "assets.csv")
    years.to_csv(folder / "year_ends.csv")
    print("Stopped:", {name: own.reason for name, own in run.data.refused.items()})
    days = table["days"]
    summary = table.agg(["min", "idxmin", "max", "idxmax"]).T
    print(summary.assign(all_days=table.mul(days, axis=0).sum() / table.notna().mul(days, axis=0).sum()).to_string())
    print(f"The FZ loss is below the square root's on {(table['fz'] < table['fz by root']).sum()} of {len(table)}.")
    misses = years.assign(ratio=years["printed"] / years["realized"])
    print(misses["ratio"].describe(), misses.iloc[np.argsort(-np.abs(np.log(misses["ratio"])))[:10]], sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
