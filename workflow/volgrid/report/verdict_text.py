"""Puts a `Verdict`, the outcome of the tests behind one ranking of models, into plain sentences with caveats.

The terminal, the report page and the paper all use these sentences, which claim a lead only after a test. Callers
pass in how names are spelt: `label` for a model or an estimator, `asset_label` for an asset, and `join` for a list.
A function that returns one caveat returns "" if that caveat does not apply.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import pandas as pd

from volgrid.core.wording import join_names
from volgrid.data.series import EXTREME_MULTIPLE
from volgrid.evaluation.loss_choice import loss_label
from volgrid.evaluation.verdict import Verdict
from volgrid.models.input_names import PRETRAINING

Label = Callable[[str], str]
Join = Callable[[Iterable[str]], str]


def verdict_sentences(verdict: Verdict, label: Label = str, join: Join = join_names) -> list[str]:
    """Say which model has the lowest error, whether it beats all others and, if not, which beat the benchmark."""
    [benchmark] = map(label, verdict.models_rated("benchmark"))
    if len(verdict.models) == 1:
        state = "can be ranked" if verdict.left_out_models else "was run"
        return [f"Only {benchmark} {state}, so there is nothing to compare it with."]

    leader = label(verdict.leader)
    has_lowest_error = f"has the lowest forecast error ({loss_label(verdict.loss)})"
    if leader == benchmark:
        opening = f"The benchmark, {benchmark}, {has_lowest_error}."
    else:
        interval = " (95% interval {:.3f} to {:.3f})".format(*verdict.interval) if verdict.interval else ""
        ratio = verdict.ratios[verdict.leader]
        opening = f"{leader} {has_lowest_error}: {ratio:.3f} times that of {benchmark}{interval}."

    if not verdict.interval:
        return [opening, "There are too few forecasts to test whether that is more than chance."]
    if verdict.winner:
        other = "other ranked" if verdict.left_out_models else "other"
        return [opening, f"It is significantly better than every {other} model."]
    better_models = list(map(label, verdict.models_rated("better")))
    verb = "are" if len(better_models) > 1 else "is"
    return [
        opening,
        f"It is not significantly better than {join(map(label, verdict.rivals))}, so there is no clear winner.",
        f"{join(better_models) if better_models else 'No model'} {verb} significantly better than the benchmark, "
        f"{benchmark}.",
    ]


def ranking_caveats(
    verdict: Verdict, failures: pd.DataFrame, label: Label = str, asset_label: Label = str, join: Join = join_names
) -> list[str]:
    """Return a sentence for each limit of a ranking. `failures` has the study's failed models, each with a `reason`."""
    caveats = [
        *(
            f"One {day_or_asset} decides this ranking: without {asset_label(name)}, another model has the lowest error."
            for day_or_asset, names in verdict.deciding.items()
            for name in names
        ),
        misranking_caveat(verdict),
        *_pretraining_caveats(verdict, label, asset_label, join),
        *(
            f"{label(model)} had neither pretrained weights nor enough assets to train its network, so its forecasts "
            f"are those of {fallback}."
            for model, fallback in verdict.fallbacks.items()
        ),
        _unequal_inputs_caveat(verdict, label, join),
        *_unranked_model_caveats(verdict, failures, label),
        omitted_assets_caveat([verdict], label, asset_label, join),
        extreme_forecasts_caveat(verdict.extreme, label),
    ]
    return [caveat for caveat in caveats if caveat]


def misranking_caveat(verdict: Verdict) -> str:
    """Warn if the ranking's loss is not robust to a noisy measure of variance. QLIKE and MSE are robust."""
    if not verdict.can_misrank:
        return ""
    return (
        f"{loss_label(verdict.loss)} is not robust to the noise in an estimator, so it can rank a biased forecast "
        "above the true variance."
    )


def _pretraining_caveats(verdict: Verdict, label: Label, asset_label: Label, join: Join) -> Iterator[str]:
    """Say for each pretrained model whether its training may have seen the study's assets or dates."""
    # `training_assets` are the study's assets that the model was pretrained on, or None if its weights do not say.
    for model, training_assets in verdict.pretrained.items():
        opening = f"{label(model)} was pretrained without look-ahead, on the years before each forecast."
        if PRETRAINING in verdict.outside_inputs[model]:
            yield f"{label(model)} was pretrained on other data, which may include these assets and these dates."
        elif training_assets is None:
            yield f"{opening} Its weights do not list their assets, which may include these."
        elif training_assets:
            yield f"{opening} Its training assets include {join(map(asset_label, training_assets))}."
        else:
            yield f"{opening} Its training assets have other symbols than this study's, though a name can differ."


def _unequal_inputs_caveat(verdict: Verdict, label: Label, join: Join) -> str:
    """Say which models had which predictors and event calendars, unless all models had the same."""
    models_by_inputs: dict[tuple[str, ...], list[str]] = {}
    # The models with the most inputs are named first.
    for model in sorted(verdict.outside_inputs, key=lambda model: (-len(verdict.outside_inputs[model]), model)):
        inputs = tuple(name for name in verdict.outside_inputs[model] if name != PRETRAINING)
        models_by_inputs.setdefault(inputs, []).append(label(model))
    clauses = [
        f"{join(models)} used the data on {join(inputs)}" if inputs else f"{join(models)} used no outside data"
        for inputs, models in models_by_inputs.items()
    ]
    return f"The models had different inputs: {'; '.join(clauses)}." if len(clauses) > 1 else ""


def _unranked_model_caveats(verdict: Verdict, failures: pd.DataFrame, label: Label) -> Iterator[str]:
    """Name each model that is not ranked, with the most common reason among its failures."""
    for model in verdict.left_out_models:
        reasons = failures["reason"][failures["model"] == model].value_counts()
        # A reason reads "what happened; what to do", and only the first part is wanted here.
        reason = reasons.index[0].partition("; ")[0].rstrip(".") if len(reasons) else "it failed on too many assets"
        yield f"{label(model)} is not ranked: {reason}."


def omitted_assets_caveat(verdicts: Collection[Verdict], label: Label, asset_label: Label, join: Join) -> str:
    """Name the assets that any of these rankings leaves out, and say why."""

    def series_label(name: str) -> str:
        # An asset that is left out under only one estimator is named "asset/estimator".
        asset, _, estimator = name.partition("/")
        return f"{asset_label(asset)} ({label(estimator)})" if estimator else asset_label(asset)

    names_by_reason = {
        "for bad or too few data, or a failed model": [
            name for verdict in verdicts for name in verdict.left_out_assets
        ],
        "for too few scored forecasts": [name for verdict in verdicts for name in verdict.short_assets],
    }
    clauses = [
        f"{join(dict.fromkeys(map(series_label, names)))}, {reason}"
        for reason, names in names_by_reason.items()
        if names
    ]
    return f"Left out of the ranking: {'; and '.join(clauses)}." if clauses else ""


def extreme_forecasts_caveat(counts: Mapping[str, int], label: Label) -> str:
    """Say how many forecasts lay far above any variance seen before them. `counts` gives that number by model."""
    clauses = [f"{count:,.0f} by {label(model)}" for model, count in counts.items() if count]
    if not clauses:
        return ""
    return (
        f"Some forecasts were over {EXTREME_MULTIPLE} times the highest variance seen until then: "
        f"{join_names(clauses)}."
    )
