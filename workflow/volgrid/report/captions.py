"""Phrases and sentences that the figures' captions and the paper's table notes share.

Most of them tell the reader what a figure or table omits. "Not shown" is said of results that exist but get no room,
and "left out" of models or assets that could not be ranked. The functions return plain text. A sentence with nothing
to report is an empty string, which `join_sentences` drops.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from volgrid.core.settings import did_you_mean
from volgrid.core.wording import format_count, join_names, join_sentences
from volgrid.evaluation.scoring import OVERALL
from volgrid.evaluation.verdict import Verdict
from volgrid.report.findings import Findings
from volgrid.report.verdict_text import misranking_caveat, omitted_assets_caveat

# A sentence about the data or a ranking names up to this many assets, and only counts a longer list.
MAX_NAMED_ASSETS = 30
# A sentence about what is not shown names up to this many. The limit is lower, since the tables still have them.
MAX_NAMED_NOT_SHOWN = 6


def list_all(names: Iterable[object]) -> str:
    """The names as "a, b and c", however many there are."""
    return join_names(map(str, names), None)


def list_or_count_assets(labels: Iterable[str]) -> str:
    labels = list(labels)
    return list_all(labels) if len(labels) <= MAX_NAMED_ASSETS else format_count(len(labels), "asset")


def group_label(findings: Findings, group: str) -> str:
    """The title of a ranking: its group of estimators, which is one rolling-window estimator or all the others."""
    estimators = list_all(map(findings.label, findings.estimators_in(group)))
    return estimators if group == OVERALL else f"{estimators} (overlapping)"


def not_shown_note(
    findings: Findings,
    *,
    models: Collection[str] | None = None,
    assets: Collection[str] | None = None,
    estimators: Collection[str] | None = None,
    horizons: Collection[int] | None = None,
    opening: str = "Not shown",
) -> str:
    """A sentence such as "Not shown: the models har and garch; the horizon 22."

    The arguments list what is shown, and the sentence names the rest of the study. None means that all are shown.
    """
    hidden_labels = {
        "model": [findings.label(name) for name in findings.models if models is not None and name not in models],
        "asset": [findings.asset_label(name) for name in findings.assets if assets is not None and name not in assets],
        "estimator": [
            findings.label(name)
            for name in findings.group_by_estimator
            if estimators is not None and name not in estimators
        ],
        "horizon": [str(horizon) for horizon in findings.horizons if horizons is not None and horizon not in horizons],
    }
    phrases = [_name_or_count(noun, labels) for noun, labels in hidden_labels.items() if labels]
    return f"{opening}: {'; '.join(phrases)}." if phrases else ""


def _name_or_count(noun: str, labels: Sequence[str]) -> str:
    if len(labels) > MAX_NAMED_NOT_SHOWN:
        return f"the other {format_count(len(labels), noun)}"
    return f"the {noun} {labels[0]}" if len(labels) == 1 else f"the {noun}s {list_all(labels)}"


def left_out_note(findings: Findings, rankings: pd.DataFrame | None = None) -> str:
    """Name the models and assets that some rankings leave out.

    `rankings` holds rows of the table `leaderboard` or `rankings`. Omit it for a mean over
    `Findings.comparable_rows`, which drops what failed but keeps the assets that are only too short to rank.
    """
    table = findings.tables["rankings"] if rankings is None else rankings
    distinct_omissions = table.drop_duplicates(["left_out_models", "left_out_assets", "short_assets"])
    verdicts = [Verdict.from_ranking(distinct_omissions.iloc[[row]]) for row in range(len(distinct_omissions))]
    if rankings is None:
        verdicts = [replace(verdict, short_assets=[]) for verdict in verdicts]
    # A model that failed on every asset is not in `findings.models`. `ranking_caveats` reports such a model.
    unranked = [model for verdict in verdicts for model in verdict.left_out_models if model in findings.models]
    return join_sentences(
        f"{findings.list_labels(unranked)} failed on too many assets to be ranked." if unranked else "",
        omitted_assets_caveat(verdicts, findings.label, findings.asset_label, list_or_count_assets),
    )


def failed_models_note(findings: Findings, asset: str) -> str:
    """Name the models that lack a loss on this asset for some estimator or horizon."""
    losses = findings.tables["losses"]
    counts = losses.loc[losses["asset"] == asset, "model"].value_counts()
    expected_count = len(findings.group_by_estimator) * len(findings.horizons)
    failed = [findings.label(model) for model in findings.models if counts.get(model, 0) < expected_count]
    return f"Some or all results of {list_all(failed)} are missing, since a fit or its data failed." if failed else ""


def loss_caveat(findings: Findings) -> str:
    """Warn if the loss that ranks the models is not robust to the noise in a variance estimator."""
    return misranking_caveat(Verdict.from_ranking(findings.leaderboards[findings.main_group]))


def unknown_name_warnings(findings: Findings) -> list[str]:
    """A sentence for each name in the settings `labels`, `figures` or `groups` that the study does not have."""
    failures = findings.tables["failures"]
    display = findings.display
    # What failed is still part of the study, and an asset may be given by its symbol.
    assets = [*findings.assets, *(facts.symbol for facts in findings.assets.values()), *failures["asset"].unique()]
    models = [*findings.models, *failures["model"].unique()]
    all_names = [*models, *findings.group_by_estimator, *failures["estimator"].unique(), *assets]
    grouped_assets = [asset for members in display.groups.values() for asset in members]
    return [
        *_unknown_names("labels", "name", display.labels, all_names),
        *_unknown_names("figures.models", "model", display.figures.models, models),
        *_unknown_names("figures.assets", "asset", display.figures.assets, assets),
        *_unknown_names("groups", "asset", grouped_assets, assets),
    ]


def _unknown_names(setting: str, noun: str, names: Iterable[str], valid_names: list[str]) -> Iterator[str]:
    for name in names:
        if name not in valid_names:
            suggestion = did_you_mean(name, valid_names)
            ending = f"; {suggestion}" if suggestion else "."
            yield f"The setting {setting} has an unknown {noun} '{name}', which is ignored{ending}"


def dm_variance_name(findings: Findings) -> str:
    """The estimator of the long-run variance in the study's Diebold-Mariano tests."""
    return f"{'Bartlett' if findings.scoring.dm_test == 'classic' else 'equal-weighted cosine'} long-run variance"


def input_label(name: str) -> str:
    """The printed name of a model's input in the table `importance`: `mean_5` becomes "5-period mean"."""
    periods = name.removeprefix("mean_")
    return f"{periods}-period mean" if name.startswith("mean_") and periods.isdecimal() else name


def scenario_title(name: str, kind: str, period: str = "period") -> str:
    """The printed name of a stress scenario. A built-in one such as `worst_10` becomes "worst past 10 periods"."""
    if kind != "worst":
        return name
    count = name.removeprefix("worst_")
    return f"worst past {period}" if count == "1" else f"worst past {count} {period}s"
