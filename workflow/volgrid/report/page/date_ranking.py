"""Packs each model's losses by asset and date, so that the report page can rank the models between any two dates.

The losses are summed in bins of a day or, if that would not fit the budget, of a week, a month or a year.
`templates/date_ranking.js` adds up the bins that lie between the reader's dates. Each payload also holds the Ranking
tab's chart of cumulative loss, which comes from the same sums.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints
from volgrid.core.times import Times
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.verdict import ranked_rows
from volgrid.report.findings import Findings, select
from volgrid.report.page.charts import CellLoader, Chart, load_cells, losses_by_model
from volgrid.report.page.page_encoding import compress_json, delta_encode, encode_chart


class DateBin(NamedTuple):
    """A length of bin: its unit in NumPy's `datetime64`, its name on the page, and its rough length."""

    unit: str
    name: str
    days: int


DATE_BINS = (DateBin("D", "day", 1), DateBin("W", "week", 7), DateBin("M", "month", 30), DateBin("Y", "year", 365))
# One bin's sum takes about this much once it is compressed.
BYTES_PER_SUM = 3
# A sum is stored as round(LOG_SCALE * log(sum)), which keeps it to within 0.005% at any size.
LOG_SCALE = 10_000
# A sum of zero is raised to this, so that it has a logarithm and can serve as a divisor.
MIN_LOSS_SUM = 1e-30
# The chart of cumulative loss is thinned to about this many points, more than the page is wide in pixels.
CUMULATIVE_CHART_POINTS = 1_500


@dataclass(frozen=True)
class BinnedLosses:
    """One asset's losses, summed by bin. Each array has an entry for each bin in which the asset has a target.

    A target is the outcome that one forecast is scored against, and is dated at the end of the forecast's horizon.

    Attributes
    ----------
    bins
        An integer for each bin, which rises with its dates and is the same for all assets.
    first_day, last_day
        The days of the first and the last target in each bin.
    counts
        The number of targets in each bin.
    sums
        Each model's summed loss, which is NaN if the model lacks any target of the bin.
    """

    bins: Ints
    first_day: Times
    last_day: Times
    counts: Ints
    sums: dict[str, Floats]


def date_ranking_payloads(findings: Findings, load_cell: CellLoader, budget_bytes: int) -> dict[str, str]:
    """Return each ranking's payload by an id that names its estimator and horizon, such as "date-ranking-close|5"."""
    rankings = findings.tables["rankings"].groupby(["estimator", "horizon"], sort=False)
    # Each bin of an asset stores a sum for each model and a count, in every ranking.
    max_bins = budget_bytes / BYTES_PER_SUM / len(rankings) / (len(findings.models) + 1)
    date_bin = _shortest_bin(findings, max_bins)
    return {
        f"date-ranking-{estimator}|{horizon}": compress_json(
            _encode_ranking(findings, load_cell, estimator, int(horizon), ranking, date_bin)
        )
        for (estimator, horizon), ranking in rankings
    }


def _shortest_bin(findings: Findings, max_bins: float) -> DateBin:
    """Return the shortest length with which all assets together have at most `max_bins` bins, or else the longest."""
    for date_bin in DATE_BINS:
        bins = (
            min(facts.periods, (facts.last - facts.first).days / date_bin.days) for facts in findings.assets.values()
        )
        if sum(bins) <= max_bins:
            return date_bin
    return DATE_BINS[-1]


def _encode_ranking(
    findings: Findings, load_cell: CellLoader, estimator: str, horizon: int, ranking: pd.DataFrame, date_bin: DateBin
) -> dict[str, object]:
    """Return one estimator and horizon as an `EncodedDateRanking` of `templates/types.d.ts`."""
    loss_rows = select(findings.tables["losses"], estimator=estimator, horizon=horizon)
    binned = {
        str(asset): _bin_losses(findings, load_cells(load_cell, str(asset), estimator, horizon, list(models)), date_bin)
        for asset, models in loss_rows.groupby("asset", sort=False)["model"]
    }
    # The calendar has a row for each bin of any asset, with the first and last day on which an asset has a target.
    calendar = pd.DataFrame(
        {
            "bin": np.concatenate([losses.bins for losses in binned.values()]),
            "first": np.concatenate([losses.first_day for losses in binned.values()]),
            "last": np.concatenate([losses.last_day for losses in binned.values()]),
        }
    )
    calendar = calendar.groupby("bin").agg({"first": "min", "last": "max"})
    ranked_assets = list(ranked_rows(loss_rows, ranking)["asset"].unique())
    models = list(ranking["model"])
    chart = _cumulative_loss_chart([binned[asset] for asset in ranked_assets], models, findings.benchmark, calendar)
    return {
        "bin_length": date_bin.name,
        "first": delta_encode(calendar["first"].to_numpy("datetime64[s]").astype(np.int64)),
        "last": delta_encode(calendar["last"].to_numpy("datetime64[s]").astype(np.int64)),
        "ranked_assets": ranked_assets,
        "models": models,
        "assets": {asset: _encode_losses(losses, findings.benchmark, calendar) for asset, losses in binned.items()},
        "cumulative_loss": encode_chart(chart, CUMULATIVE_CHART_POINTS)
        if len(models) > 1 and len(calendar) > 1
        else None,
    }


def _bin_numbers(days: Times, unit: str) -> Ints:
    """Give each day a number that rises from one bin to the next.

    A week is cut in two where a month ends, so that a reader can still rank whole months.
    """
    numbers = days.astype(f"datetime64[{unit}]").astype(np.int64)
    return numbers + _bin_numbers(days, "M") if unit == "W" else numbers


def _bin_losses(findings: Findings, cells: Mapping[str, Columns], date_bin: DateBin) -> BinnedLosses:
    days = np.asarray(cells[findings.benchmark]["target_time"], "datetime64[D]")
    bins, starts, counts = np.unique(_bin_numbers(days, date_bin.unit), return_index=True, return_counts=True)
    sums = {model: np.add.reduceat(losses, starts) for model, losses in losses_by_model(findings, cells).items()}
    return BinnedLosses(bins, days[starts], days[starts + counts - 1], counts, sums)


def _encode_losses(losses: BinnedLosses, benchmark: str, calendar: pd.DataFrame) -> dict[str, object]:
    """Store the sums as scaled logarithms. A rival's are stored less the benchmark's, which compresses well."""
    logs = {model: np.round(LOG_SCALE * np.log(sums.clip(MIN_LOSS_SUM))) for model, sums in losses.sums.items()}
    stored = {model: logs[model] if model == benchmark else logs[model] - logs[benchmark] for model in logs}
    return {
        "bin_indices": delta_encode(calendar.index.searchsorted(losses.bins)),
        "counts": losses.counts.tolist(),
        "log_sums": {
            model: [int(value) if math.isfinite(value) else None for value in values.tolist()]
            for model, values in stored.items()
        },
    }


def _cumulative_loss_chart(
    assets: list[BinnedLosses], models: list[str], benchmark: str, calendar: pd.DataFrame
) -> Chart:
    """Chart each model's cumulative loss less the benchmark's, as a mean over the assets.

    Each asset's difference is in percent of the benchmark's total loss on it, so that all assets weigh the same.
    """
    differences = {model: np.zeros(len(calendar)) for model in models if model != benchmark}
    for losses in assets:
        rows = calendar.index.searchsorted(losses.bins)
        benchmark_total = max(np.nansum(losses.sums[benchmark]), MIN_LOSS_SUM)
        for model, difference in differences.items():
            difference[rows] += np.nan_to_num(losses.sums[model] - losses.sums[benchmark]) / benchmark_total
    lines = {model: 100 * difference.cumsum() / len(assets) for model, difference in differences.items()}
    return Chart(calendar["last"].to_numpy(), lines, decimals=2, is_smooth=True)
