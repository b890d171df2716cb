"""The tables of one slice: all models' forecasts of one asset, estimator and horizon."""

from collections.abc import Mapping
from itertools import combinations, product

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.evaluation.calibration import mincer_zarnowitz
from volgrid.evaluation.columns import Columns, from_rows, from_tuples, labelled, stacked
from volgrid.evaluation.direction import directional_accuracy, is_rise
from volgrid.evaluation.losses import COPPER_LOSSES, LOSSES, ROBUST_LOSSES, Loss
from volgrid.evaluation.mcs import confidence_set
from volgrid.evaluation.pair_tests import (
    Comparison,
    Conditional,
    against_benchmark,
    clark_west,
    diebold_mariano,
    fluctuation_test,
    giacomini_white,
    holm,
    nested_pairs,
)
from volgrid.evaluation.ranking import Losses
from volgrid.evaluation.slices import Slice, per_target
from volgrid.evaluation.spa import superior_predictive_ability
from volgrid.evaluation.verdict import Verdict, rank_models


def _mean_losses(scored: Slice, wanted: Mapping[str, Loss]) -> Columns:
    means = {
        name: [loss.mean(scored.realized, own, scored.stand_in) for own in scored.forecasts.values()]
        for name, loss in wanted.items()
    }
    return {"model": list(scored.forecasts), **means}


def losses(cells: Slice) -> Columns:
    scored, models = cells.scored, list(cells.forecasts)
    table = {"model": models, "n": [len(scored.times)] * len(models), **_mean_losses(scored, LOSSES)}
    table |= {
        "qlike_ratio": scored.ratios(scored.qlikes),
        "floored": [int(scored.floored[model].sum()) for model in models],
        "left_out": [cells.left_out] * len(models),
        "failed_fits": [cells.failed_fits[model] for model in models],
        "loss_ratio": scored.ratios(scored.losses),
    }
    table |= {name: [own.mean() for own in losses.values()] for name, losses in scored.tested.items()}
    return table | {"extreme": [cells.extreme.get(model, 0) for model in models]}


def copper_losses(cells: Slice) -> Columns | None:
    return _mean_losses(cells.scored, COPPER_LOSSES) if str(cells.scoring.replicates).startswith("copper") else None


def calibration(cells: Slice) -> Columns:
    realized, method = cells.scored.realized, cells.scoring.calibration_test
    forecasts = cells.scored.forecasts.items()
    return from_rows([{"model": m, **mincer_zarnowitz(realized, own, cells.memory, method)} for m, own in forecasts])


def direction(cells: Slice) -> Columns:
    scored, method = cells.scored, cells.scoring.direction_test
    rises = is_rise(scored.realized, scored.previous)
    said = {model: is_rise(own, scored.previous) for model, own in scored.forecasts.items()}
    misses = {model: (own != rises).astype(float) for model, own in said.items()}
    rows = []
    for model, own in said.items():
        base = misses[cells.scoring.benchmark]
        versus = against_benchmark(misses[model], base, cells.horizon, cells.scoring.dm_test, cells.overlap)
        test = directional_accuracy(rises, own, cells.memory, method)
        rows.append({"model": model, **test._asdict(), "benchmark_p": versus.p_value})
    return from_rows(rows)


def dm(cells: Slice) -> Columns:
    pieces = []
    for loss, by_model in cells.scored.tested.items():
        rows = []
        for a, b in combinations(by_model, 2):
            test = diebold_mariano(by_model[a], by_model[b], cells.horizon, cells.scoring.dm_test, cells.overlap)
            rows.append({"model_a": a, "model_b": b, **test._asdict(), "loss": loss})
        table = from_rows(rows, ["model_a", "model_b", "statistic", "p_value", "p_holm", "note", "loss"])
        pieces.append(table | {"p_holm": holm(np.array(table["p_value"]))})
    return stacked(pieces)


def mcs(cells: Slice) -> Columns:
    count = len(cells.forecasts)
    return stacked([confidence_set(own) | {"loss": [loss] * count} for loss, own in cells.scored.resampled.items()])


def spa(cells: Slice) -> Columns:
    benchmark, samples = cells.scoring.benchmark, cells.scored.resampled.items()
    return from_rows([{"loss": loss, **superior_predictive_ability(own, benchmark)._asdict()} for loss, own in samples])


def winners(cells: Slice) -> Columns:
    """The ranking of the slice, in one row."""
    scored, models = cells.scored, list(cells.forecasts)
    values = np.column_stack(list(scored.losses.values()))
    whole = Losses(
        "", scored.times, values, cells.memory, cells.overlap, cells.scoring.dm_test, cells.scoring.loss != "qlike"
    )
    board = rank_models([whole], models, cells.scoring.benchmark)
    verdict = Verdict.of(board)
    row = verdict.leader, " ".join(verdict.rivals), board["deciding_day"][0], " ".join(verdict.found("better"))
    names = ["best", "not_separated_from", "deciding_day", "beat_benchmark", "note"]
    return from_tuples([(*row, board["note"][0])], names)


def _beside_benchmark(cells: Slice) -> list[tuple[str, Floats, Floats]]:
    """Each other model, its scored losses and the benchmark's."""
    by_model, benchmark = cells.scored.losses, cells.scoring.benchmark
    return [(model, own, by_model[benchmark]) for model, own in by_model.items() if model != benchmark]


def conditional(cells: Slice) -> Columns:
    last_known = np.searchsorted(cells.scored.times, cells.scored.origins, side="right") - 1
    rows = [
        {
            "model": model,
            **giacomini_white(own, base, last_known, cells.memory, cells.scoring.conditional_test)._asdict(),
        }
        for model, own, base in _beside_benchmark(cells)
    ]
    return from_rows(rows, ["model", *Conditional._fields])


def fluctuation(cells: Slice) -> Columns:
    rows = []
    for model, own, base in _beside_benchmark(cells):
        test = fluctuation_test(own, base, cells.memory)
        path = test.path[test.window - 1 :]
        extremes = path.min(), path.max()
        rows.append((model, test.statistic, test.critical_value, test.p_value, *extremes, test.window, test.note))
    names = ["model", "statistic", "critical_value", "p_value", "lowest", "highest", "window", "note"]
    return from_tuples(rows, names)


def nested(cells: Slice) -> Columns:
    scored, rows = cells.scored, []
    for (small, large), loss in product(nested_pairs(cells.kinds, cells.scoring.nested), ROBUST_LOSSES):
        forecasts = scored.forecasts[small], scored.forecasts[large]
        test = clark_west(scored.realized, *forecasts, scored.stand_in, LOSSES[loss], cells.memory)
        rows.append({"small": small, "large": large, "loss": loss, **test._asdict()})
    return from_rows(rows, ["small", "large", "loss", *Comparison._fields])


def scored_losses(cells: Slice) -> Columns:
    return per_target(cells.scored.times, cells.scored.losses)


def other_losses(cells: Slice) -> Columns | None:
    """As `scored_losses`, under each further loss that is tested."""
    others = [(name, own) for name, own in cells.scored.tested.items() if name != cells.scoring.loss_name]
    return stacked([labelled(per_target(cells.scored.times, own), loss=name) for name, own in others]) or None


def scored_forecasts(cells: Slice) -> Columns:
    return per_target(cells.scored.times, cells.scored.forecasts) | {"realized": cells.scored.realized}
