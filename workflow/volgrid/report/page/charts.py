"""The lines of one asset's charts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.decisions import BUY_AND_HOLD
from volgrid.evaluation.loss_choice import loss_of
from volgrid.report.findings import Findings

# One model's forecasts, by asset, estimator, horizon and model. None if it failed.
CellOf = Callable[[str, str, int, str], Columns | None]
# The models to draw, by estimator and horizon.
Drawn = Mapping[tuple[str, int], list[str]]

OUTCOME, RETURN, PAST = "realized", "return", "past volatility"
# The periods behind each value of the past volatility, as the table `recent` has it.
PAST_PERIODS = 22
RECENT_POINTS = 250
NO_PAST = dict.fromkeys(("model", "step", "volatility"), np.empty(0))


@dataclass(frozen=True)
class Chart:
    """`x` holds times or horizons. `marks` flags the points to circle, by model. `outcomes` are lines of no model.

    `band` is the lower and the upper edge of an interval.
    """

    x: np.ndarray
    models: dict[str, Floats]
    decimals: int
    outcomes: dict[str, Floats] = field(default_factory=dict)
    marks: dict[str, np.ndarray] = field(default_factory=dict)
    scored_from: int = 0
    is_smooth: bool = False
    band: tuple[Floats, ...] = ()


def asset_charts(
    findings: Findings, asset: str, latest: pd.DataFrame, drawn: Drawn, cell_of: CellOf
) -> Iterator[tuple[str, Chart]]:
    """By `name|estimator` or `name|estimator|horizon`. `latest` holds the asset's rows of that table."""
    by_estimator: dict[str, list[str]] = {}
    for (estimator, horizon), models in drawn.items():
        by_estimator[estimator] = list(dict.fromkeys([*by_estimator.get(estimator, []), *models]))
        cells = {model: cell for model in models if (cell := cell_of(asset, estimator, horizon, model))}
        if findings.benchmark in cells:
            for name, chart in _forecast_charts(findings, asset, cells):
                yield f"{name}|{estimator}|{horizon}", chart
    for estimator, rows in _by_estimator(latest):
        paths = {m: 100 * rows["volatility"][rows["model"] == m] for m in findings.models if m in rows["model"]}
        if any(np.isfinite(path).any() for path in paths.values()):
            steps = np.arange(1, rows["horizon"].max() + 1)
            yield f"paths|{estimator}", Chart(steps, paths, _decimals(100 * rows["volatility"], 4))
    for estimator, rows in _by_estimator(findings.per_target(asset, "scored_var")):
        returns, limits = 100 * rows["return"], _model_lines(rows, by_estimator.get(estimator, []), -100)
        if not len(returns):
            continue
        marks = {model: returns < limit for model, limit in limits.items()}
        yield f"var|{estimator}", Chart(rows["target_time"], limits, _decimals(returns, 2), {RETURN: returns}, marks)
    for estimator, rows in _by_estimator(findings.per_target(asset, "scored_wealth")):
        wealth, held = _model_lines(rows, by_estimator[estimator], 1), _model_lines(rows, [BUY_AND_HOLD], 1)
        yield f"wealth|{estimator}", Chart(rows["target_time"], wealth, 3, held, is_smooth=True)


def outlook_charts(findings: Findings, asset: str, outlook: pd.DataFrame) -> Iterator[tuple[str, Chart]]:
    """Recent volatility, and then the forecast of the model that is quoted at a horizon. `outlook` is the asset's."""
    recent = dict(_by_estimator(findings.per_target(asset, "recent")))
    made = outlook.dropna(subset="volatility").drop_duplicates(["estimator", "model", "horizon"])
    for estimator, rows in _by_estimator(made):
        for place in np.flatnonzero(rows["recommended"]):
            chart = _outlook_chart(recent.get(estimator, NO_PAST), rows, rows["model"][place])
            yield f"outlook|{estimator}|{rows['horizon'][place]}", chart


def _outlook_chart(recent: dict[str, np.ndarray], rows: dict[str, np.ndarray], model: str) -> Chart:
    before, after = recent["model"] == model, rows["model"] == model
    x = np.concatenate([recent["step"][before], rows["horizon"][after]])
    blank = np.full(before.sum(), np.nan)
    path, *band = (100 * np.concatenate([blank, rows[name][after]]) for name in ("volatility", "low", "high"))
    seen = 100 * np.concatenate([recent["volatility"][before], np.full(after.sum(), np.nan)])
    return Chart(x, {model: path}, _decimals(path, 3), {PAST: seen}, band=tuple(band))


def _by_estimator(table: pd.DataFrame | None) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    if table is not None:
        columns = {str(name): table[name].to_numpy() for name in table.columns if name not in ("asset", "estimator")}
        for estimator, rows in table.groupby("estimator", sort=False).indices.items():
            yield str(estimator), {name: values[rows] for name, values in columns.items()}


def _model_lines(rows: dict[str, np.ndarray], models: list[str], scale: int) -> dict[str, Floats]:
    lines = {model: scale * rows[f":{model}"] for model in models if f":{model}" in rows}
    return {model: line for model, line in lines.items() if np.isfinite(line).any()}


def _forecast_charts(findings: Findings, asset: str, cells: dict[str, Columns]) -> Iterator[tuple[str, Chart]]:
    base = cells[findings.benchmark]
    times, realized = np.asarray(base["target_time"]), np.asarray(base["realized"])
    if len(times) < 2:
        return
    forecasts = {model: _on_times(cell, times) for model, cell in cells.items()}
    scored_from = int(times.searchsorted(findings.assets[asset].test_start.to_datetime64()))
    scored_from = scored_from if scored_from < len(times) else 0
    lines = {model: findings.annual_percent(asset, values) for model, values in forecasts.items()}
    outcome = {OUTCOME: findings.annual_percent(asset, realized)}
    yield "forecasts", Chart(times, lines, _decimals(lines[findings.benchmark], 3), outcome, scored_from=scored_from)

    losses = losses_of(findings, cells)
    base_loss = losses.pop(findings.benchmark)
    unit = 1 if findings.scoring.loss == "qlike" else base_loss.mean()
    gaps = {model: (own - base_loss) / unit for model, own in losses.items()}
    sums = {model: np.where(np.isnan(gap), np.nan, np.nancumsum(gap)) for model, gap in gaps.items()}
    if sums:
        decimals = _decimals(np.concatenate(list(sums.values())), 3)
        yield "cumulative", Chart(times, sums, decimals, scored_from=scored_from, is_smooth=True)


def losses_of(findings: Findings, cells: Mapping[str, Columns]) -> dict[str, Floats]:
    """Each model's loss at each of the benchmark's targets."""
    loss, base = loss_of(findings.scoring.loss).of, cells[findings.benchmark]
    times, realized, stand_in = (np.asarray(base[name]) for name in ("target_time", "realized", "stand_in"))
    return {model: loss(realized, _on_times(cell, times), stand_in) for model, cell in cells.items()}


def _on_times(cell: Columns, times: np.ndarray) -> Floats:
    """A model may lack some of the benchmark's targets, or have others."""
    own, forecasts = np.asarray(cell["target_time"]), np.full(len(times), np.nan)
    if len(own):
        places = own.searchsorted(times).clip(max=len(own) - 1)
        forecasts = np.where(own[places] == times, np.asarray(cell["forecast"])[places], np.nan)
    return forecasts


def _decimals(values: Floats, digits: int) -> int:
    """Enough to give a value of middling size this many digits."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return int(np.clip(digits - 1 - np.floor(np.log10(np.median(sizes))), 1, 6)) if len(sizes) else 1


def kept_places(chart: Chart, points: int) -> Ints:
    """About `points` places: the latest, every marked one, and the extremes of equal blocks of the earlier ones."""
    count = len(chart.x)
    if count <= points or chart.x.dtype.kind != "M":
        return np.arange(count)
    recent = min(RECENT_POINTS, points // 4)
    lines = list((chart.models or chart.outcomes).values())
    highest, lowest = np.fmax.reduce(lines), np.fmin.reduce(lines)
    peaks = [sign * line for line in chart.outcomes.values() for sign in (1, -1)]
    peaks += [np.fmax(np.abs(highest), np.abs(lowest))] if peaks else [highest, -lowest]
    size = -(-(count - recent) * len(peaks) // (points - recent))
    starts = np.arange(0, count - recent, size)
    blocks = (starts[:, None] + np.arange(size)).clip(max=count - 1)
    extremes = [starts + np.nan_to_num(line, nan=-np.inf)[blocks].argmax(axis=1) for line in peaks]
    marked = [np.flatnonzero(flags) for flags in chart.marks.values()]
    return np.unique(np.concatenate([[0, chart.scored_from], *extremes, *marked, np.arange(count - recent, count)]))


def chart_data(chart: Chart, points: int, note: str) -> dict[str, object]:
    """As the page's scripts read it. `note` says what else was left out."""
    places, dated = kept_places(chart, points), chart.x.dtype.kind == "M"
    if len(places) < len(chart.x):
        note += (
            f" To keep this page small, the chart has {len(places):,} of {len(chart.x):,} dates: the latest ones, and "
            "the extremes of the earlier ones. The tables use every date."
        )
    lines = [
        {
            "name": name,
            "is_model": name in chart.models,
            "y": as_steps(values[places], chart.decimals),
            "marks": np.flatnonzero(chart.marks[name][places]).tolist() if name in chart.marks else [],
        }
        for name, values in (chart.outcomes | chart.models).items()
    ]
    x = chart.x.astype("datetime64[s]").astype(np.int64) if dated else chart.x
    return {
        "x": as_steps(x[places].astype(float), 0),
        "dated": dated,
        "lines": lines,
        "band": [as_steps(edge[places], chart.decimals) for edge in chart.band],
        "decimals": chart.decimals,
        "periods": len(chart.x),
        "scored_from": int(places.searchsorted(chart.scored_from)),
        "note": note.strip(),
    }


def as_steps(values: Floats, decimals: int) -> list[Any]:
    """Each value in units of its last decimal, less the one before, which compresses well. A blank is None."""
    known = np.isfinite(values)
    steps = np.full(len(values), None, dtype=object)
    steps[known] = np.diff(np.round(values[known] * 10.0**decimals).astype(np.int64), prepend=0)
    return list(steps.tolist())
