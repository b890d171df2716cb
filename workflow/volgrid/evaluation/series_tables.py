"""The tables of one series: its moments, each model's fits and last path, and its losses under other settings."""

from functools import reduce
from itertools import product

import numpy as np
from scipy.special import ndtr

from volgrid.core.arrays import Floats
from volgrid.core.qlike import qlike
from volgrid.data.series import FLOOR_SHARE
from volgrid.engine.steps import history_for, without_events
from volgrid.engine.walk import Walk
from volgrid.evaluation.columns import Columns, from_rows, from_tuples, labelled, stacked
from volgrid.evaluation.descriptive import describe
from volgrid.evaluation.multi_horizon import MultiHorizon, multi_horizon_test
from volgrid.evaluation.scored_series import ScoredSeries
from volgrid.evaluation.slices import Slice, per_target
from volgrid.models.registry import KINDS
from volgrid.risk.outlook import last_factor, term_structure

MAX_PARAMETER_ROWS = 250
SEED_COLUMNS = ("horizon", "model", "seeds", "qlike_of_mean", "best_seed", "worst_seed", "sd")


def descriptive(own: ScoredSeries) -> Columns:
    variance = own.series["variance"].to_numpy()
    logs = np.log(np.maximum(variance, FLOOR_SHARE * own.series["typical"].to_numpy()))
    return from_rows([{"series": "variance", **describe(variance)}, {"series": "log_variance", **describe(logs)}])


def fits(own: ScoredSeries) -> Columns:
    rows = [
        {
            "model": model,
            "refits": sum(walk.refits for walk in outcome.seeds),
            "failed_fits": own.failed_fits[model],
            "cpu_seconds": sum(walk.cpu_seconds for walk in outcome.seeds),
            "note": " ".join(sorted({record.note for walk in outcome.seeds for record in walk.records})).strip(),
            "fell_back_to": outcome.fell_back_to,
        }
        for model, outcome in own.scored.items()
    ]
    return from_rows(rows)


def parameters(own: ScoredSeries) -> Columns:
    times, rows = own.times.to_numpy(), []
    for model, outcome in own.scored.items():
        records = outcome.seeds[0].records
        for record in records[:: len(records) // MAX_PARAMETER_ROWS + 1]:
            rows += [(model, times[record.row], name, value) for name, value in record.parameters.items()]
    return from_tuples(rows, ["model", "time", "parameter", "value"])


def learning_curves(own: ScoredSeries) -> Columns:
    rows = [
        (model, horizon, part, epoch, losses[horizon - 1])
        for model, outcome in own.scored.items()
        for record in outcome.seeds[0].records[:1]
        for part, epochs in record.curves.items()
        for epoch, losses in enumerate(epochs, 1)
        for horizon in own.scoring.horizons
    ]
    return from_tuples(rows, ["model", "horizon", "part", "epoch", "loss"])


def choices(own: ScoredSeries) -> Columns | None:
    times = own.times.to_numpy()
    rows = [(model, times[row], name) for model, o in own.scored.items() for row, name in o.choices.items()]
    return from_tuples(rows, ["model", "time", "candidate"]) if rows else None


def coefficients(own: ScoredSeries) -> Columns:
    """The p-value is two-sided, of a coefficient of zero. A plug-in's file is not run for this."""
    models = {m: own.models[m].model for m in own.scored if own.models[m].kind in KINDS and not own.models[m].parts}
    rows = []
    for name, model in models.items():
        history = history_for(model, own.series, own.forecasts.estimator, 1)
        quiet = without_events(model, history)
        for found in model.coefficients(quiet.history if quiet else history):
            p_value = 2 * ndtr(-abs(found.estimate / found.standard_error)) if found.standard_error > 0 else np.nan
            rows.append((name, found.parameter, found.estimate, found.standard_error, p_value, len(own.series)))
    return from_tuples(rows, ["model", "parameter", "estimate", "standard_error", "p_value", "n"])


def latest(own: ScoredSeries) -> Columns:
    pieces = []
    for model in own.scored:
        track = own.current[model]
        volatility, lack = term_structure(track, own.asset.periods_per_year), "the imported file lacks this whole path"
        if np.isfinite(track.paths).all():
            lack = f"rescaling needs {track.risk.min_history} earlier forecasts"
        path = {
            "horizon": np.arange(1, len(volatility) + 1),
            "variance": track.paths[-1],
            "volatility": volatility,
            "note": np.where(np.isfinite(volatility), "", lack),
            "factor": np.full(len(volatility), last_factor(track)),
        }
        pieces.append(labelled(path, model=model, origin=own.times.iloc[-1]))
    return stacked(pieces)


def _test_qlike(own: ScoredSeries, cell: Columns) -> float:
    is_scored = cell["target_time"] >= own.asset.test_start
    return float(qlike(cell["realized"], cell["forecast"], cell["stand_in"])[is_scored].mean())


def _train_qlike(own: ScoredSeries, walk: Walk, horizon: int) -> float:
    """That of the last fit before the test period that recorded one."""
    first_test_row = own.times.searchsorted(own.asset.test_start)
    recorded = [record for record in walk.records if record.in_sample]
    before = [record for record in recorded if record.row < first_test_row] or recorded[:1]
    return before[-1].in_sample[own.scoring.target][horizon - 1] if before else np.nan


def train_test(own: ScoredSeries) -> Columns:
    rows = []
    for horizon, (model, outcome) in product(own.scoring.horizons, own.scored.items()):
        train = float(np.mean([_train_qlike(own, walk, horizon) for walk in outcome.seeds]))
        test = _test_qlike(own, own.cells[horizon][model])
        note = (
            ""
            if np.isfinite(train)
            else "imported"
            if outcome.walk.holds_targets
            else "it averages other models, so it has no training error"
        )
        rows.append((horizon, model, train, test, train / test, note))
    return from_tuples(rows, ["horizon", "model", "train", "test", "ratio", "note"])


def seeds(own: ScoredSeries) -> Columns:
    rows = []
    for horizon, (model, outcome) in product(own.scoring.horizons, own.scored.items()):
        if len(outcome.seeds) > 1:
            alone = np.array([_test_qlike(own, own.targets[horizon].cell(walk)) for walk in outcome.seeds])
            of_mean = _test_qlike(own, own.cells[horizon][model])
            rows.append((horizon, model, len(alone), of_mean, alone.min(), alone.max(), alone.std(ddof=1)))
    return from_tuples(rows, SEED_COLUMNS)


def model_inputs(own: ScoredSeries) -> Columns:
    return from_tuples([(model, name) for model, o in own.scored.items() for name in o.walk.inputs], ["model", "input"])


def importance(own: ScoredSeries) -> Columns | None:
    """The share by which an input lowers the loss, against the same model walked without it."""
    rows = []
    for horizon, ((model, name), walk) in product(own.scoring.horizons, own.reduced.items()):
        if model in own.scored:
            loss, without = (
                _test_qlike(own, own.cells[horizon][model]),
                _test_qlike(own, own.targets[horizon].cell(walk)),
            )
            note = "no fit used it" if np.isclose(loss, without, rtol=1e-12, atol=0) else ""
            rows.append((horizon, model, name, 1 - loss / without, loss, without, note))
    return (
        from_tuples(rows, ["horizon", "model", "input", "importance", "qlike", "qlike_without", "note"])
        if rows
        else None
    )


def _ranked_cells(cells: Slice) -> Columns:
    """What a ranking needs of the table `losses`."""
    floored = [int(flags.sum()) for flags in cells.floored.values()]
    table = {"model": list(cells.forecasts), "floored": floored, "qlike_ratio": cells.ratios(cells.qlikes)}
    table["extreme"] = [cells.extreme[model] for model in cells.forecasts]
    return labelled(table, horizon=cells.horizon, n=len(cells.times))


def variant_losses(own: ScoredSeries) -> Columns | None:
    pieces = [
        labelled(per_target(c.times, c.losses), horizon=c.horizon, variant=name) for name, c in own.variant_slices
    ]
    return stacked(pieces) or None


def variant_cells(own: ScoredSeries) -> Columns | None:
    return stacked([labelled(_ranked_cells(cells), variant=name) for name, cells in own.variant_slices]) or None


def multi_horizon(own: ScoredSeries) -> Columns | None:
    """On the origins that are scored at every horizon."""
    slices, benchmark = [cells.scored for cells in own.slices], own.scoring.benchmark
    if len(slices) == 1:
        return None
    origins = reduce(np.intersect1d, (cells.origins for cells in slices))
    places, memories = [cells.origins.searchsorted(origins) for cells in slices], [cells.memory for cells in slices]

    def path(model: str, loss: str) -> Floats:
        return np.column_stack([cells.tested[loss][model][rows] for cells, rows in zip(slices, places, strict=True)])

    rows = [
        (
            model,
            loss,
            len(origins),
            *multi_horizon_test(path(model, loss), path(benchmark, loss), memories, own.scoring),
        )
        for loss, model in product(own.scoring.tested, own.scored)
        if model != benchmark
    ]
    return from_tuples(rows, ["model", "loss", "n", *MultiHorizon._fields])
