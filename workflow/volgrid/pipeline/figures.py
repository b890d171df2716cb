"""The figure jobs: one section of figures each, as PNG and PDF."""

from functools import lru_cache
from importlib import import_module

from volgrid.api.summary import findings_of
from volgrid.files import write_json
from volgrid.pipeline import store
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.publishing import publish
from volgrid.pipeline.scoring import stored_scores
from volgrid.report.findings import Findings

CAPTIONS = ".private/captions.json"


def load_findings(plan: Plan) -> Findings | None:
    """None if nothing could be scored."""
    tables = store.load(plan.summary)
    scores_of = lru_cache(maxsize=4)(lambda asset: stored_scores(plan, asset).tables)
    return findings_of(plan.study, plan.assets, tables, scores_of) if "losses" in tables else None


def draw_figures(plan: Plan, section: str) -> None:
    captions, findings = {}, load_findings(plan)
    with publish(plan, section) as folder:
        for drawing in import_module(f"volgrid.report.figures.{section}").draw(findings) if findings else ():
            drawing.save(folder)
            captions[drawing.name] = [drawing.topic, drawing.caption]
        write_json(folder / CAPTIONS, captions)
