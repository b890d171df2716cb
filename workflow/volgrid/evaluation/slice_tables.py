"""The tables that are computed once for each slice: all models' forecasts of one asset, estimator and horizon.

Each public function builds the table of its name, or returns None if the study has no such table. `tables.py` declares
the tables, and adds the columns `asset`, `estimator` and `horizon`. The argument `cells` is the slice, in which each
model's forecasts are called a cell. Every table uses `cells.scored`, the slice's test period, from `test_start` on.
A target is the realized variance against which one forecast is scored.
"""

from collections.abc import Mapping
from itertools import combinations, product

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.evaluation.calibration import mincer_zarnowitz
from volgrid.evaluation.columns import Columns, from_rows, from_tuples, stack_pieces, with_labels
from volgrid.evaluation.direction import directional_accuracy, is_rise
from volgrid.evaluation.losses import COPPER_LOSSES, LOSSES, ROBUST_LOSSES, Loss
from volgrid.evaluation.mcs import confidence_set
from volgrid.evaluation.pair_tests import (
    Comparison,
    GiacominiWhiteResult,
    clark_west,
    diebold_mariano,
    dm_against_benchmark,
    fluctuation_test,
    giacomini_white,
    holm,
    nested_pairs,
)
from volgrid.evaluation.ranking import SliceLosses
from volgrid.evaluation.slices import Slice, per_target_table
from volgrid.evaluation.spa import superior_predictive_ability
from volgrid.evaluation.verdict import Verdict, rank_models


def _mean_losses(scored: Slice, loss_by_name: Mapping[str, Loss]) -> Columns:
    """Return a column for each loss, with each model's mean."""
    return {
        name: [loss.mean(scored.realized, forecast, scored.stand_in) for forecast in scored.forecasts.values()]
        for name, loss in loss_by_name.items()
    }


def losses(cells: Slice) -> Columns:
    """Give each model's mean losses, their ratios to the benchmark's, and counts of what may distort them."""
    scored = cells.scored
    models = list(scored.forecasts)
    return {
        "model": models,
        "n": [len(scored.times)] * len(models),
        **_mean_losses(scored, LOSSES),
        "qlike_ratio": scored.ratios_to_benchmark(scored.qlikes),
        "floored": [int(scored.floored[model].sum()) for model in models],
        "left_out": [cells.left_out] * len(models),
        "failed_fits": [cells.failed_fits[model] for model in models],
        "loss_ratio": scored.ratios_to_benchmark(scored.losses),
        # This adds a column for a tested loss that is not built in.
        **{name: [by_model[model].mean() for model in models] for name, by_model in scored.tested_losses.items()},
        "extreme": [cells.extreme.get(model, 0) for model in models],
    }


def copper_losses(cells: Slice) -> Columns | None:
    """Give the mean losses as the paper on copper futures defines them, if the study replicates that paper."""
    if not str(cells.scoring.replicates).startswith("copper"):
        return None
    return {"model": list(cells.scored.forecasts), **_mean_losses(cells.scored, COPPER_LOSSES)}


def calibration(cells: Slice) -> Columns:
    """Run each model's Mincer-Zarnowitz regression."""
    scored, method = cells.scored, cells.scoring.calibration_test
    return from_rows(
        [
            {"model": model, **mincer_zarnowitz(scored.realized, forecast, cells.memory, method)}
            for model, forecast in scored.forecasts.items()
        ]
    )


def direction(cells: Slice) -> Columns:
    """Test each model's directional accuracy against chance.

    `benchmark_p` is of a Diebold-Mariano test that the model and the benchmark miss the direction equally often.
    """
    scored, scoring = cells.scored, cells.scoring
    rises = is_rise(scored.realized, scored.previous)
    predicted_rises = {model: is_rise(forecast, scored.previous) for model, forecast in scored.forecasts.items()}
    misses = {model: (predicted != rises).astype(float) for model, predicted in predicted_rises.items()}
    rows = [
        {
            "model": model,
            **directional_accuracy(rises, predicted, cells.memory, scoring.direction_test)._asdict(),
            "benchmark_p": dm_against_benchmark(
                misses[model], misses[scoring.benchmark], cells.horizon, scoring.dm_test, cells.overlap
            ).p_value,
        }
        for model, predicted in predicted_rises.items()
    ]
    return from_rows(rows)


def dm(cells: Slice) -> Columns:
    """Run the Diebold-Mariano test on each pair of models under each tested loss. `p_holm` adjusts over the pairs."""
    pieces = []
    for loss, by_model in cells.scored.tested_losses.items():
        rows = []
        for model_a, model_b in combinations(by_model, 2):
            test = diebold_mariano(
                by_model[model_a], by_model[model_b], cells.horizon, cells.scoring.dm_test, cells.overlap
            )
            rows.append({"model_a": model_a, "model_b": model_b, **test._asdict(), "loss": loss})
        table = from_rows(rows, ["model_a", "model_b", "statistic", "p_value", "p_holm", "note", "loss"])
        pieces.append(table | {"p_holm": holm(np.array(table["p_value"]))})
    return stack_pieces(pieces)


def mcs(cells: Slice) -> Columns:
    """Find the model confidence set under each tested loss."""
    return stack_pieces(
        [
            confidence_set(bootstrap) | {"loss": [loss] * len(cells.forecasts)}
            for loss, bootstrap in cells.scored.bootstraps.items()
        ]
    )


def spa(cells: Slice) -> Columns:
    """Test whether any model beats the benchmark, under each tested loss."""
    return from_rows(
        [
            {"loss": loss, **superior_predictive_ability(bootstrap, cells.scoring.benchmark)._asdict()}
            for loss, bootstrap in cells.scored.bootstraps.items()
        ]
    )


def winners(cells: Slice) -> Columns:
    """Rank the models on this slice alone, and summarise the ranking in one row."""
    slice_losses = SliceLosses(
        asset="",  # Only a ranking of several assets needs their names.
        times=cells.scored.times,
        values=np.column_stack(list(cells.scored.losses.values())),
        memory=cells.memory,
        overlap=cells.overlap,
        dm_test=cells.scoring.dm_test,
        is_heavy_tailed=cells.scoring.loss != "qlike",
    )
    ranking = rank_models([slice_losses], list(cells.forecasts), cells.scoring.benchmark)
    verdict = Verdict.from_ranking(ranking)
    return {
        "best": [verdict.leader],
        "not_separated_from": [" ".join(verdict.rivals)],
        "deciding_day": ranking["deciding_day"][:1],
        "beat_benchmark": [" ".join(verdict.models_rated("better"))],
        "note": ranking["note"][:1],
    }


def _pairs_with_benchmark(cells: Slice) -> list[tuple[str, Floats, Floats]]:
    """Return the name of each model but the benchmark, with its losses and the benchmark's."""
    by_model, benchmark = cells.scored.losses, cells.scoring.benchmark
    return [(model, by_model[model], by_model[benchmark]) for model in by_model if model != benchmark]


def conditional(cells: Slice) -> Columns:
    """Run the Giacomini-White test of each model against the benchmark."""
    # For each target, the row of the latest target that had passed at its origin, or -1.
    last_known = np.searchsorted(cells.scored.times, cells.scored.origins, side="right") - 1
    rows = [
        (
            model,
            *giacomini_white(model_losses, benchmark_losses, last_known, cells.memory, cells.scoring.conditional_test),
        )
        for model, model_losses, benchmark_losses in _pairs_with_benchmark(cells)
    ]
    return from_tuples(rows, ["model", *GiacominiWhiteResult._fields])


def fluctuation(cells: Slice) -> Columns:
    """Run the fluctuation test of each model against the benchmark. `lowest` and `highest` are its path's extremes."""
    rows = []
    for model, model_losses, benchmark_losses in _pairs_with_benchmark(cells):
        test = fluctuation_test(model_losses, benchmark_losses, cells.memory)
        path = test.path[test.window - 1 :]
        rows.append(
            (model, test.statistic, test.critical_value, test.p_value, path.min(), path.max(), test.window, test.note)
        )
    return from_tuples(rows, ["model", "statistic", "critical_value", "p_value", "lowest", "highest", "window", "note"])


def nested(cells: Slice) -> Columns:
    """Run the Clark-West test on each nested pair of models, under each built-in robust loss."""
    scored = cells.scored
    rows = []
    for (small, large), loss in product(nested_pairs(cells.kinds, cells.scoring.nested), ROBUST_LOSSES):
        test = clark_west(
            scored.realized,
            scored.forecasts[small],
            scored.forecasts[large],
            scored.stand_in,
            LOSSES[loss],
            cells.memory,
        )
        rows.append((small, large, loss, *test))
    return from_tuples(rows, ["small", "large", "loss", *Comparison._fields])


def scored_losses(cells: Slice) -> Columns:
    """List each model's loss at each target, under the study's `loss`, which ranks the models."""
    return per_target_table(cells.scored.times, cells.scored.losses)


def other_losses(cells: Slice) -> Columns | None:
    """List each model's loss at each target, under each tested loss other than the study's `loss`."""
    pieces = [
        with_labels(per_target_table(cells.scored.times, by_model), loss=name)
        for name, by_model in cells.scored.tested_losses.items()
        if name != cells.scoring.loss_name
    ]
    return stack_pieces(pieces) or None


def scored_forecasts(cells: Slice) -> Columns:
    """List each model's forecast of each target, beside the outcome."""
    return per_target_table(cells.scored.times, cells.scored.forecasts) | {"realized": cells.scored.realized}
