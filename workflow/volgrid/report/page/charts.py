"""Computes the lines of one asset's (or portfolio's) charts on the report page, at full length and precision.

Each chart is yielded with a key, such as "forecasts|close|5": the `source` of the panel that shows it, the estimator
and, if the chart depends on it, the horizon. `payloads` then drops points and compresses the charts, and the browser
draws them.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats
from volgrid.evaluation.asset_backtests import BUY_AND_HOLD
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.loss_choice import resolve_loss
from volgrid.report.findings import Findings

# Takes an asset, estimator, horizon and model, and returns their cell, or None if the model failed. A cell has all of
# those out-of-sample forecasts, as arrays by column: `target_time`, `forecast` and `realized` (variances per period).
CellLoader = Callable[[str, str, int, str], Columns | None]
# The models to draw, by estimator and horizon.
ModelsToDraw = Mapping[tuple[str, int], list[str]]
# Some rows of a table, as an array for each column.
ColumnArrays = dict[str, np.ndarray]

# A line of middling size keeps this many significant digits, unless its chart says otherwise. More would only
# enlarge the page.
CHART_DIGITS = 3
# However small its values, a line keeps no more decimals than this.
MAX_DECIMALS = 6
# This takes the place of the table `recent`, the last months' volatility, if an estimator has no rows in it.
NO_RECENT_VOLATILITY = dict.fromkeys(("model", "step", "volatility"), np.empty(0))


@dataclass(frozen=True)
class Chart:
    """A line chart. Every line has one value for each entry of `x`, and NaN where it has none.

    Attributes
    ----------
    x
        Times, or numbers of periods from the origin (the date of the latest forecast).
    models
        A line for each model.
    decimals
        The number of decimals that the page keeps of each value.
    outcomes
        Lines that belong to no model, such as the returns, by the name that the legend shows.
    breaches
        For each model, flags on the points where the return breached its VaR.
    test_start_index
        The index in `x` at which the test period begins. The page shades that period, unless the index is 0.
    is_smooth
        Whether the lines are running totals, which need fewer points than noisy lines.
    has_all_models
        Whether the chart has every model even where an asset's other charts keep only the leading models.
    band
        The lower and the upper edge of an interval, or nothing.
    """

    x: np.ndarray
    models: dict[str, Floats]
    decimals: int
    outcomes: dict[str, Floats] = field(default_factory=dict)
    breaches: dict[str, np.ndarray] = field(default_factory=dict)
    test_start_index: int = 0
    is_smooth: bool = False
    has_all_models: bool = False
    band: tuple[Floats, ...] = ()

    @property
    def is_dated(self) -> bool:
        return self.x.dtype.kind == "M"


def asset_charts(
    findings: Findings, asset: str, latest: pd.DataFrame, models_to_draw: ModelsToDraw, load_cell: CellLoader
) -> Iterator[tuple[str, Chart]]:
    """Yield the charts of past forecasts, cumulative loss, forecasts by horizon, VaR and volatility targeting.

    `latest` holds the asset's rows of the table of that name: each model's latest forecast for each horizon.
    """
    models_by_estimator: dict[str, list[str]] = {}
    for (estimator, horizon), models in models_to_draw.items():
        models_by_estimator[estimator] = list(dict.fromkeys([*models_by_estimator.get(estimator, []), *models]))
        cells = load_cells(load_cell, asset, estimator, horizon, models)
        if findings.benchmark in cells:
            for source, chart in _forecast_charts(findings, asset, cells):
                yield f"{source}|{estimator}|{horizon}", chart

    for estimator, rows in _split_by_estimator(latest):
        volatility = 100 * rows["volatility"]
        paths = {model: volatility[rows["model"] == model] for model in findings.models if model in rows["model"]}
        if any(np.isfinite(path).any() for path in paths.values()):
            steps = np.arange(1, rows["horizon"].max() + 1)
            # A model's forecast changes little from one horizon to the next, so it needs one more digit.
            decimals = _decimals_for(volatility, CHART_DIGITS + 1)
            yield f"paths|{estimator}", Chart(steps, paths, decimals, has_all_models=True)

    for estimator, rows in _split_by_estimator(findings.load_long_table(asset, "scored_var")):
        returns = 100 * rows["return"]
        if len(returns):
            # A VaR is a positive loss, and is drawn as the negative return at which it is breached.
            limits = _model_lines(rows, models_by_estimator.get(estimator, []), scale=-100)
            breaches = {model: returns < limit for model, limit in limits.items()}
            # Returns are noise around zero, so one digit fewer is enough.
            decimals = _decimals_for(returns, CHART_DIGITS - 1)
            yield f"var|{estimator}", Chart(rows["target_time"], limits, decimals, {"return": returns}, breaches)

    for estimator, rows in _split_by_estimator(findings.load_long_table(asset, "scored_wealth")):
        chart = Chart(
            rows["target_time"],
            _model_lines(rows, models_by_estimator[estimator]),
            decimals=3,
            outcomes=_model_lines(rows, [BUY_AND_HOLD]),
            is_smooth=True,
        )
        yield f"wealth|{estimator}", chart


def outlook_charts(findings: Findings, asset: str, outlook: pd.DataFrame) -> Iterator[tuple[str, Chart]]:
    """Yield for each estimator and horizon a chart of the recent volatility and the recommended model's forecasts.

    `outlook` holds the asset's rows of the table of that name: the latest forecasts, with their 80% intervals.
    """
    recent = dict(_split_by_estimator(findings.load_long_table(asset, "recent")))
    forecasts = outlook.dropna(subset="volatility").drop_duplicates(["estimator", "model", "horizon"])
    for estimator, rows in _split_by_estimator(forecasts):
        for row in np.flatnonzero(rows["recommended"]):
            chart = _outlook_chart(recent.get(estimator, NO_RECENT_VOLATILITY), rows, rows["model"][row])
            yield f"outlook|{estimator}|{rows['horizon'][row]}", chart


def _outlook_chart(recent: ColumnArrays, outlook: ColumnArrays, model: str) -> Chart:
    """Put the past volatility (at steps up to 0) and a model's forecasts (at its horizons) on one axis, in percent."""
    is_past = recent["model"] == model
    is_future = outlook["model"] == model
    steps = np.concatenate([recent["step"][is_past], outlook["horizon"][is_future]])
    past = 100 * np.concatenate([recent["volatility"][is_past], np.full(is_future.sum(), np.nan)])
    forecast, low, high = (
        100 * np.concatenate([np.full(is_past.sum(), np.nan), outlook[column][is_future]])
        for column in ("volatility", "low", "high")
    )
    return Chart(steps, {model: forecast}, _decimals_for(forecast), {"past volatility": past}, band=(low, high))


def _forecast_charts(findings: Findings, asset: str, cells: dict[str, Columns]) -> Iterator[tuple[str, Chart]]:
    """Yield the chart of forecasts against outcomes, and that of each model's cumulative loss less the benchmark's."""
    benchmark_cell = cells[findings.benchmark]
    times = np.asarray(benchmark_cell["target_time"])
    if len(times) < 2:
        return
    earlier_count = int(times.searchsorted(findings.assets[asset].test_start.to_datetime64()))
    test_start_index = earlier_count if earlier_count < len(times) else 0
    lines = {model: findings.annualised_percent(asset, _forecasts_at(cell, times)) for model, cell in cells.items()}
    outcomes = {"realized": findings.annualised_percent(asset, np.asarray(benchmark_cell["realized"]))}
    yield (
        "forecasts",
        Chart(times, lines, _decimals_for(lines[findings.benchmark]), outcomes, test_start_index=test_start_index),
    )

    losses = losses_by_model(findings, cells)
    benchmark_losses = losses.pop(findings.benchmark)
    # QLIKE has no unit. Any other loss is shown in multiples of the benchmark's mean loss.
    unit = 1 if findings.scoring.loss == "qlike" else benchmark_losses.mean()
    differences = {model: (model_losses - benchmark_losses) / unit for model, model_losses in losses.items()}
    totals = {model: np.where(np.isnan(values), np.nan, np.nancumsum(values)) for model, values in differences.items()}
    if totals:
        decimals = _decimals_for(np.concatenate(list(totals.values())))
        yield "cumulative", Chart(times, totals, decimals, test_start_index=test_start_index, is_smooth=True)


def load_cells(
    load_cell: CellLoader, asset: str, estimator: str, horizon: int, models: list[str]
) -> dict[str, Columns]:
    """Load these models' forecasts of one asset, estimator and horizon, without the models that failed."""
    cells = {model: load_cell(asset, estimator, horizon, model) for model in models}
    return {model: cell for model, cell in cells.items() if cell}


def losses_by_model(findings: Findings, cells: Mapping[str, Columns]) -> dict[str, Floats]:
    """Return each model's loss at each of the benchmark's target times, with NaN where it has no forecast."""
    loss = resolve_loss(findings.scoring.loss)
    # `stand_in` is the asset's recent level of variance, for a loss that cannot use a realized value of zero.
    times, realized, stand_in = (
        np.asarray(cells[findings.benchmark][column]) for column in ("target_time", "realized", "stand_in")
    )
    return {model: loss.per_period(realized, _forecasts_at(cell, times), stand_in) for model, cell in cells.items()}


def _forecasts_at(cell: Columns, times: np.ndarray) -> Floats:
    """Align a cell's forecasts with the given target times, with NaN where it has none."""
    cell_times = np.asarray(cell["target_time"])
    if not len(cell_times):
        return np.full(len(times), np.nan)
    rows = cell_times.searchsorted(times).clip(max=len(cell_times) - 1)
    return np.where(cell_times[rows] == times, np.asarray(cell["forecast"])[rows], np.nan)


def _split_by_estimator(table: pd.DataFrame | None) -> Iterator[tuple[str, ColumnArrays]]:
    """Yield each estimator with its rows. Plain arrays are much cheaper to slice than a data frame."""
    if table is not None:
        columns = {str(name): table[name].to_numpy() for name in table.columns if name not in ("asset", "estimator")}
        for estimator, rows in table.groupby("estimator", sort=False).indices.items():
            yield str(estimator), {name: values[rows] for name, values in columns.items()}


def _model_lines(rows: ColumnArrays, models: list[str], scale: int = 1) -> dict[str, Floats]:
    """Take the models' lines from a table that has a column ":model" for each. Lines without values are dropped."""
    lines = {model: scale * rows[f":{model}"] for model in models if f":{model}" in rows}
    return {model: line for model, line in lines.items() if np.isfinite(line).any()}


def _decimals_for(values: Floats, digits: int = CHART_DIGITS) -> int:
    """Return the number of decimals, at least 1, that gives the median non-zero size so many significant digits."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return int(np.clip(digits - 1 - np.floor(np.log10(np.median(sizes))), 1, MAX_DECIMALS)) if len(sizes) else 1
