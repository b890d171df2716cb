"""The tables that are computed once for each series, which is one asset under one volatility estimator.

Each public function builds the table of its name, or returns None if the study has no such table. `tables.py` declares
the tables, and the columns `asset` and `estimator` are added afterwards. A walk is one model's walk-forward run on the
series, and a model with several seeds has one walk for each. A cell is one model's forecasts at one horizon, and a
slice is all models' cells side by side. A variant repeats the study with other settings, as a robustness check.
"""

from functools import reduce
from itertools import product

import numpy as np
from scipy.special import ndtr

from volgrid.core.arrays import Floats
from volgrid.core.qlike import qlike
from volgrid.data.series import FLOOR_SHARE
from volgrid.engine.model_calls import event_free_history, history_for
from volgrid.engine.walk import Walk
from volgrid.evaluation.columns import Columns, from_rows, from_tuples, stack_pieces, with_labels
from volgrid.evaluation.descriptive import describe
from volgrid.evaluation.multi_horizon import MultiHorizonResult, multi_horizon_test
from volgrid.evaluation.scored_series import ScoredSeries
from volgrid.evaluation.slices import per_target_table
from volgrid.models.registry import KINDS
from volgrid.risk.outlook import last_close_to_close_scale, term_structure

# The table `parameters` thins a model's refits evenly to at most this many, so that daily refits do not bloat it.
MAX_LISTED_REFITS = 250
# Two losses that agree to this relative tolerance come from the same forecasts.
SAME_LOSS_TOLERANCE = 1e-12


def descriptive(series: ScoredSeries) -> Columns:
    """Describe the variances, and their logarithms after zeros and tiny values are raised to the floor."""
    variance = series.frame["variance"].to_numpy()
    log_variance = np.log(np.maximum(variance, FLOOR_SHARE * series.frame["typical"].to_numpy()))
    return from_rows(
        [{"series": "variance", **describe(variance)}, {"series": "log_variance", **describe(log_variance)}]
    )


def fits(series: ScoredSeries) -> Columns:
    """Count each model's fits, failed fits and CPU time, over all of its seeds."""
    return from_rows(
        [
            {
                "model": model,
                "refits": sum(walk.refits for walk in result.seed_walks),
                "failed_fits": series.failed_fits[model],
                "cpu_seconds": sum(walk.cpu_seconds for walk in result.seed_walks),
                "note": " ".join(sorted({refit.note for walk in result.seed_walks for refit in walk.records})).strip(),
                "fell_back_to": result.fell_back_to,
            }
            for model, result in series.scored.items()
        ]
    )


def parameters(series: ScoredSeries) -> Columns:
    """List each model's estimated parameters at its refits, for its first seed."""
    times = series.times.to_numpy()
    refits_by_model = {model: result.seed_walks[0].records for model, result in series.scored.items()}
    rows = [
        (model, times[refit.row], name, value)
        for model, refits in refits_by_model.items()
        for refit in refits[:: len(refits) // MAX_LISTED_REFITS + 1]
        for name, value in refit.parameters.items()
    ]
    return from_tuples(rows, ["model", "time", "parameter", "value"])


def learning_curves(series: ScoredSeries) -> Columns:
    """List the loss after each epoch of a network's first fit with its first seed, on each `part` of the data."""
    rows = [
        (model, horizon, part, epoch, losses_by_step[horizon - 1])
        for model, result in series.scored.items()
        for refit in result.seed_walks[0].records[:1]
        for part, epochs in refit.curves.items()
        for epoch, losses_by_step in enumerate(epochs, 1)
        for horizon in series.scoring.horizons
    ]
    return from_tuples(rows, ["model", "horizon", "part", "epoch", "loss"])


def choices(series: ScoredSeries) -> Columns | None:
    """List the times at which each tuned model switched to another of its candidates."""
    times = series.times.to_numpy()
    rows = [
        (model, times[row], candidate)
        for model, result in series.scored.items()
        for row, candidate in result.choices.items()
    ]
    return from_tuples(rows, ["model", "time", "candidate"]) if rows else None


def coefficients(series: ScoredSeries) -> Columns:
    """Estimate each built-in model on the whole series, and list its coefficients with their standard errors.

    The p-value is of a two-sided z test of the null hypothesis that the coefficient is zero. Plug-ins are left out, so
    that no user's file is run for this, and so are models that are made of other models.
    """
    rows = []
    for name in series.scored:
        spec = series.specs[name]
        if spec.kind not in KINDS or spec.parts:
            continue
        model = spec.model
        history = history_for(model, series.frame, series.forecasts.estimator, 1)
        event_free = event_free_history(model, history)
        for coefficient in model.coefficients(event_free.history if event_free else history):
            estimate, error = coefficient.estimate, coefficient.standard_error
            p_value = 2 * ndtr(-abs(estimate / error)) if error > 0 else np.nan
            rows.append((name, coefficient.parameter, estimate, error, p_value, len(series.frame)))
    return from_tuples(rows, ["model", "parameter", "estimate", "standard_error", "p_value", "n"])


def latest(series: ScoredSeries) -> Columns:
    """List each model's forecasts from the last period, for every step up to `max_horizon`.

    `variance` is the forecast of the estimator for that step alone. `volatility` is the annualised volatility of
    returns over all steps up to it, and `factor` is what scales the estimator to the variance of returns.
    """
    pieces = []
    for model in series.scored:
        history = series.outlook_histories[model]
        volatility = term_structure(history, series.asset.periods_per_year)
        why_blank = (
            f"rescaling needs {history.risk.min_history} earlier forecasts"
            if np.isfinite(history.paths).all()
            else "the imported file lacks this whole path"
        )
        path = {
            "horizon": np.arange(1, len(volatility) + 1),
            "variance": history.paths[-1],
            "volatility": volatility,
            "note": np.where(np.isfinite(volatility), "", why_blank),
            "factor": np.full(len(volatility), last_close_to_close_scale(history)),
        }
        pieces.append(with_labels(path, model=model, origin=series.times.iloc[-1]))
    return stack_pieces(pieces)


def _scored_qlike(series: ScoredSeries, cell: Columns) -> float:
    """Return the mean QLIKE of one model's forecasts at one horizon, over the targets from `test_start` on."""
    is_scored = cell["target_time"] >= series.asset.test_start
    return float(qlike(cell["realized"], cell["forecast"], cell["stand_in"])[is_scored].mean())


def _in_sample_qlike(series: ScoredSeries, walk: Walk, horizon: int) -> float:
    """Return the last in-sample QLIKE that was recorded before `test_start`, else the first after it, else NaN."""
    first_test_row = series.times.searchsorted(series.asset.test_start)
    recorded = [refit for refit in walk.records if refit.in_sample]
    candidates = [refit for refit in recorded if refit.row < first_test_row] or recorded[:1]
    return candidates[-1].in_sample[series.scoring.target][horizon - 1] if candidates else np.nan


def train_test(series: ScoredSeries) -> Columns:
    """Compare each model's in-sample QLIKE with its out-of-sample QLIKE, which shows overfitting."""
    rows = []
    for horizon, (model, result) in product(series.scoring.horizons, series.scored.items()):
        train = float(np.mean([_in_sample_qlike(series, walk, horizon) for walk in result.seed_walks]))
        test = _scored_qlike(series, series.cells[horizon][model])
        # Only the walk of imported forecasts has `holds_targets`.
        why_blank = "imported" if result.walk.holds_targets else "it averages other models, so it has no training error"
        rows.append((horizon, model, train, test, train / test, "" if np.isfinite(train) else why_blank))
    return from_tuples(rows, ["horizon", "model", "train", "test", "ratio", "note"])


def seeds(series: ScoredSeries) -> Columns:
    """For each model with several seeds, compare the QLIKE of their mean forecast with each seed's QLIKE."""
    rows = []
    for horizon, (model, result) in product(series.scoring.horizons, series.scored.items()):
        if len(result.seed_walks) > 1:
            by_seed = np.array(
                [_scored_qlike(series, series.targets[horizon].cell(walk)) for walk in result.seed_walks]
            )
            qlike_of_mean = _scored_qlike(series, series.cells[horizon][model])
            rows.append(
                (horizon, model, len(by_seed), qlike_of_mean, by_seed.min(), by_seed.max(), by_seed.std(ddof=1))
            )
    return from_tuples(rows, ["horizon", "model", "seeds", "qlike_of_mean", "best_seed", "worst_seed", "sd"])


def model_inputs(series: ScoredSeries) -> Columns:
    """List the inputs that each model read, for the table `specifications` and the rankings."""
    rows = [(model, name) for model, result in series.scored.items() for name in result.walk.inputs]
    return from_tuples(rows, ["model", "input"])


def importance(series: ScoredSeries) -> Columns | None:
    """Give the share by which each input lowers a model's QLIKE, against a walk of that model without the input."""
    rows = []
    for horizon, ((model, input_name), walk) in product(series.scoring.horizons, series.walks_without_input.items()):
        if model in series.scored:
            loss = _scored_qlike(series, series.cells[horizon][model])
            loss_without = _scored_qlike(series, series.targets[horizon].cell(walk))
            note = "no fit used it" if np.isclose(loss, loss_without, rtol=SAME_LOSS_TOLERANCE, atol=0) else ""
            rows.append((horizon, model, input_name, 1 - loss / loss_without, loss, loss_without, note))
    names = ["horizon", "model", "input", "importance", "qlike", "qlike_without", "note"]
    return from_tuples(rows, names) if rows else None


def variant_losses(series: ScoredSeries) -> Columns | None:
    """List each model's loss at each target under each of the study's variants, for the table `robustness`."""
    pieces = [
        with_labels(per_target_table(cells.times, cells.losses), horizon=cells.horizon, variant=variant)
        for variant, cells in series.variant_slices
    ]
    return stack_pieces(pieces) or None


def variant_cells(series: ScoredSeries) -> Columns | None:
    """Give, under each of the study's variants, those columns of the table `losses` that a ranking needs."""
    rows = [
        {
            "variant": variant,
            "horizon": cells.horizon,
            "n": len(cells.times),
            "model": model,
            "floored": int(cells.floored[model].sum()),
            "qlike_ratio": qlike_ratio,
            "extreme": cells.extreme[model],
        }
        for variant, cells in series.variant_slices
        for model, qlike_ratio in zip(cells.forecasts, cells.ratios_to_benchmark(cells.qlikes), strict=True)
    ]
    return from_rows(rows) or None


def multi_horizon(series: ScoredSeries) -> Columns | None:
    """Test each model against the benchmark over all horizons at once, on the origins that every horizon scores."""
    slices = [cells.scored for cells in series.slices]
    if len(slices) == 1:
        return None
    scoring = series.scoring
    origins = reduce(np.intersect1d, (cells.origins for cells in slices))
    origin_rows = [cells.origins.searchsorted(origins) for cells in slices]
    memories = [cells.memory for cells in slices]

    def loss_matrix(model: str, loss: str) -> Floats:
        """Return a model's losses with the shape (origins, horizons)."""
        return np.column_stack(
            [cells.tested_losses[loss][model][rows] for cells, rows in zip(slices, origin_rows, strict=True)]
        )

    results = [
        (
            model,
            loss,
            len(origins),
            *multi_horizon_test(loss_matrix(model, loss), loss_matrix(scoring.benchmark, loss), memories, scoring),
        )
        for loss, model in product(scoring.tested_losses, series.scored)
        if model != scoring.benchmark
    ]
    return from_tuples(results, ["model", "loss", "n", *MultiHorizonResult._fields])
