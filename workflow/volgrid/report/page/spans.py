"""The losses by asset and date, from which the page ranks the models over any span."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints
from volgrid.core.times import Times
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.verdict import ranked_rows
from volgrid.report.findings import Findings, select
from volgrid.report.page.charts import CellOf, Chart, as_steps, chart_data, losses_of

# The losses are added up by the shortest of these that fits: NumPy's unit, its name, and its days.
STRETCHES = (("D", "day", 1), ("W", "week", 7), ("M", "month", 30), ("Y", "year", 365))
BYTES_PER_SUM = 3
# A sum is kept as this many times its logarithm, rounded.
LOG_SCALE = 10_000
LEAST_SUM = 1e-30
LEAD_POINTS = 1_500


@dataclass(frozen=True)
class Sums:
    """An asset's losses in each stretch from a `first` to a `last` day. A model that lacks any target there has NaN."""

    first: Times
    last: Times
    counts: Ints
    losses: dict[str, Floats]


def span_data(findings: Findings, cell_of: CellOf, room: int) -> Iterator[tuple[str, dict[str, object]]]:
    """By `estimator|horizon`, as the page's scripts read it."""
    boards = findings.tables["rankings"].groupby(["estimator", "horizon"], sort=False)
    unit, word = _stretch(findings, room / BYTES_PER_SUM / len(boards) / (len(findings.models) + 1))
    for _, board in boards:
        estimator, horizon = board["estimator"].iloc[0], int(board["horizon"].iloc[0])
        scored = select(findings.tables["losses"], estimator=estimator, horizon=horizon)
        sums = {
            str(asset): _sums(findings, {m: cell_of(str(asset), estimator, horizon, m) for m in models}, unit)
            for asset, models in scored.groupby("asset", sort=False)["model"]
        }
        days = pd.DataFrame(
            {end: np.concatenate([getattr(own, end) for own in sums.values()]) for end in ("first", "last")}
        )
        days = days.groupby(_numbers(days["first"].to_numpy(), unit)).agg({"first": "min", "last": "max"})
        places = {asset: days.index.searchsorted(_numbers(own.first, unit)) for asset, own in sums.items()}
        ranked, models = list(ranked_rows(scored, board)["asset"].unique()), list(board["model"])
        lead = _lead(findings, [(sums[asset], places[asset]) for asset in ranked], models, days["last"].to_numpy())
        yield (
            f"{estimator}|{horizon}",
            {
                "stretch": word,
                **{end: as_steps(_numbers(days[end].to_numpy(), "s").astype(float), 0) for end in days},
                "ranked": ranked,
                "models": models,
                "assets": {asset: _packed(own, places[asset], findings.benchmark) for asset, own in sums.items()},
                "lead": chart_data(lead, LEAD_POINTS, "") if len(models) > 1 and len(days) > 1 else None,
            },
        )


def _stretch(findings: Findings, most: float) -> tuple[str, str]:
    """The shortest of which all assets together have no more than `most`."""
    for unit, word, days in STRETCHES:
        if sum(min(own.periods, (own.last - own.first).days / days) for own in findings.assets.values()) <= most:
            return unit, word
    return STRETCHES[-1][:2]


def _numbers(times: Times, unit: str) -> Ints:
    """Of the stretches that hold the times. A week is cut where a month ends, so that whole months can be ranked."""
    numbers = times.astype(f"datetime64[{unit}]").astype(np.int64)
    return numbers + _numbers(times, "M") if unit == "W" else numbers


def _sums(findings: Findings, cells: Mapping[str, Columns | None], unit: str) -> Sums:
    found = {model: cell for model, cell in cells.items() if cell}
    days, losses = np.asarray(found[findings.benchmark]["target_time"], "datetime64[D]"), losses_of(findings, found)
    _, starts, counts = np.unique(_numbers(days, unit), return_index=True, return_counts=True)
    sums = {model: np.add.reduceat(own, starts) for model, own in losses.items()}
    return Sums(days[starts], days[starts + counts - 1], counts, sums)


def _packed(sums: Sums, places: Ints, benchmark: str) -> dict[str, object]:
    """The other models' logarithms are less the benchmark's, which compresses well."""
    logs = {model: np.round(LOG_SCALE * np.log(own.clip(LEAST_SUM))) for model, own in sums.losses.items()}
    gaps = {model: own - logs[benchmark] * (model != benchmark) for model, own in logs.items()}
    return {
        "places": as_steps(places.astype(float), 0),
        "counts": sums.counts.tolist(),
        "logs": {model: [None if gap != gap else int(gap) for gap in own.tolist()] for model, own in gaps.items()},
    }


def _lead(findings: Findings, assets: list[tuple[Sums, Ints]], models: list[str], days: Times) -> Chart:
    """Each model's summed loss less the benchmark's, in percent of all the benchmark's, as a mean over the assets."""
    gaps = {model: np.zeros(len(days)) for model in models if model != findings.benchmark}
    for sums, places in assets:
        base = sums.losses[findings.benchmark]
        for model, gap in gaps.items():
            gap[places] += np.nan_to_num(sums.losses[model] - base) / max(np.nansum(base), LEAST_SUM)
    return Chart(days, {model: 100 * gap.cumsum() / len(assets) for model, gap in gaps.items()}, 2, is_smooth=True)
