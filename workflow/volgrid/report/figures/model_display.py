"""Choose the models that a figure shows, and give each its line style and legend entry.

A study can have more models than a figure can show legibly. A figure that has a row or a line for each model chooses
them with `shown_models`, and its caption names the others.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import cycle
from typing import Any

from volgrid.report.figures.drawing import BLACK, COLOURS, DASHES, LineStyle
from volgrid.report.findings import Findings

# The most models in a figure that gives each a labelled row. More rows would leave room for few panels on a page.
MAX_MODEL_ROWS = 20
# The most lines that all differ in colour: the benchmark's black and the palette.
MAX_DISTINCT_LINES = 1 + len(COLOURS)
# Matplotlib's codes of the markers for models other than the benchmark, which has a circle.
MARKERS = "s^DvPX*"


def shown_models(findings: Findings, limit: int = MAX_MODEL_ROWS, among: Collection[str] | None = None) -> list[str]:
    """The models that a figure shows, in the study's order. If `among` is given, only its models qualify.

    If the setting `figures.models` names any, they are shown with the benchmark. Otherwise the places go to the
    benchmark, then to the user's own models and the built-in model closest to each, and then to the best of the rest,
    up to `limit`. The user's models and their counterparts may raise a low limit as far as `MAX_DISTINCT_LINES`.
    """
    by_rank = dict.fromkeys([findings.benchmark, *findings.tables["leaderboard"]["model"], *findings.models])
    candidates = [model for model in by_rank if among is None or model in among]
    requested = [model for model in findings.display.figures.models if model in findings.models]
    if requested:
        shown = [model for model in candidates if model == findings.benchmark or model in requested]
    else:
        user_models = [model for model in candidates if findings.models[model].is_user_supplied]
        counterparts = [_closest_built_in(findings, model, candidates) for model in user_models]
        priority = [
            model for model in dict.fromkeys([findings.benchmark, *user_models, *counterparts]) if model in candidates
        ]
        count = max(limit, min(len(priority), MAX_DISTINCT_LINES))
        shown = list(dict.fromkeys([*priority, *candidates]))[:count]
    return [model for model in findings.models if model in shown]


def _closest_built_in(findings: Findings, user_model: str, by_rank: list[str]) -> str:
    """Return the built-in model that `user_model` extends, or else the best of its family, or else `user_model`.

    Only the models in `by_rank`, which lists the benchmark and then the others from best to worst, are considered.
    """
    user_spec = findings.models[user_model]
    built_in = {name: findings.models[name] for name in by_rank if not findings.models[name].is_user_supplied}
    parents = [
        name for kind in user_spec.description.builtin_kinds for name, spec in built_in.items() if spec.kind == kind
    ]
    same_family = [name for name, spec in built_in.items() if spec.family == user_spec.family]
    return [*parents, *same_family, user_model][0]


def model_labels(findings: Findings, models: Iterable[str]) -> list[str]:
    return [findings.label(model) for model in models]


def line_styles(
    findings: Findings, models: Sequence[str], markers: bool = False, **overrides: Any
) -> dict[str, LineStyle]:
    """The style of each model's line. The benchmark is solid black, and the others differ in colour and dashes.

    Styles are handed out in the order of the leaderboard, so a figure's best rival always has the first colour.
    `overrides` are keyword arguments of `plot` that apply to all the models.
    """
    by_rank = dict.fromkeys([*findings.tables["leaderboard"]["model"], *models])
    rivals = [model for model in by_rank if model in models and model != findings.benchmark]
    styles: dict[str, LineStyle] = {
        model: {"color": colour, "linestyle": dashes, "marker": marker if markers else ""}
        for model, colour, dashes, marker in zip(rivals, cycle(COLOURS), cycle(DASHES), cycle(MARKERS))
    }
    styles[findings.benchmark] = {"color": BLACK, "linestyle": "-", "marker": "o" if markers else ""}
    return {model: styles[model] | overrides for model in models}


def model_legend(findings: Findings, styles: dict[str, LineStyle]) -> list[tuple[str, LineStyle]]:
    """The `legend` argument of `panel_grid` for these models' styles."""
    return [(findings.label(model), style) for model, style in styles.items()]
