"""The figure jobs: one section of figures each, as PNG and PDF."""

from functools import lru_cache
from importlib import import_module

import pandas as pd

from volgrid.evaluation.summary import estimator_groups
from volgrid.pipeline.frames import read_frames
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.publishing import publish
from volgrid.report.findings import Findings


def load_findings(plan: Plan) -> Findings:
    @lru_cache(maxsize=4)
    def per_target(asset: str, name: str) -> pd.DataFrame | None:
        return read_frames(plan.scores(asset), name).get(name)

    groups = estimator_groups({name: estimator["window"] for name, estimator in plan.estimators.items()})
    return Findings(
        plan.name, plan.scoring, plan.assets, groups, plan.horizons, plan.models, read_frames(plan.summary), per_target
    )


def draw_figures(plan: Plan, section: str) -> None:
    captions: dict[str, list[str]] = {}
    with publish(plan, section, captions=captions) as folder:
        for drawing in import_module(f"volgrid.report.figures.{section}").draw(load_findings(plan)):
            drawing.save(folder)
            captions[drawing.name] = [drawing.topic, drawing.caption]
