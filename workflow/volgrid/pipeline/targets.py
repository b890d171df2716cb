"""The results that Snakemake can be asked for by name, and the jobs that make them."""

import re
from collections.abc import Iterable
from pathlib import Path

from volgrid.pipeline import store
from volgrid.pipeline.plan import OUTLOOK_STAGE, STAGES, Plan
from volgrid.pipeline.publishing import foreign_files, kept_copy, read_receipt
from volgrid.report.figures import SECTIONS

# The tables that are made with the figures.
LATE_TABLES = ("tables/shap_", "tables/paper/")


def _one_of(names: Iterable[object]) -> str:
    return "|".join(re.escape(str(name)) for name in names)


def cell_patterns(plan: Plan) -> dict[str, str]:
    study = plan.study
    axes: dict[str, Iterable[object]] = {
        "asset": plan.assets,
        "estimator": study.estimators,
        "horizon": study.settings.horizons,
        "model": study.models,
    }
    return {axis: _one_of(names) for axis, names in axes.items()}


def result_pattern(plan: Plan) -> str:
    """It leaves out a user's own files, which Snakemake would delete in order to make them again."""
    foreign = _one_of(foreign_files(plan.root)).replace("{", "x7b").replace("}", "x7d")
    return rf"(?!(?:{foreign})$)(?:(?:tables|figures)/.+\.(?:csv|tex|png|pdf)|outlook\.csv|report\.html)"


def markers_of_cell(plan: Plan, asset: str) -> list[Path]:
    return [
        plan.score_marker(name)
        for name, batch in plan.score_batches.items()
        if asset in batch.assets and not batch.book
    ]


def markers_of_result(plan: Plan, name: str) -> list[Path]:
    if name.startswith(("figures/", *LATE_TABLES)):
        return [plan.stage_marker(section) for section in SECTIONS]
    return [plan.stage_marker("report" if name == "report.html" else "tables")]


def shown_in_report(plan: Plan) -> list[tuple[str, str]]:
    """The category and file of each current result, for `snakemake --report`."""
    stages = [stage for stage in STAGES if plan.stage_marker(stage).exists()]
    return [
        (Path(name).parts[0].removesuffix(Path(name).suffix).capitalize(), str(kept_copy(plan, stage) / name))
        for stage in [*stages, *([OUTLOOK_STAGE] if stages else [])]
        for name in read_receipt(plan.root, stage).files
        if name.endswith((".csv", ".png", ".html"))
    ]


def has_failures(plan: Plan) -> bool:
    return plan.stage_marker("tables").exists() and len(store.load(plan.summary)["failures"]) > 0
