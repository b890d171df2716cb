"""The job that makes the figures and the paper's tables."""

from functools import lru_cache

from volgrid.api.summary import findings_of
from volgrid.files import write_json
from volgrid.pipeline import store
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.publishing import publish
from volgrid.pipeline.scoring import stored_scores
from volgrid.report.findings import Findings
from volgrid.report.paper import write_paper

CAPTIONS = ".private/captions.json"


def load_findings(plan: Plan) -> Findings | None:
    """None if nothing could be scored."""
    tables = store.load(plan.summary)
    scores_of = lru_cache(maxsize=4)(lambda asset: stored_scores(plan, asset).tables)
    return findings_of(plan.study, plan.assets, tables, scores_of) if "losses" in tables else None


def draw_figures(plan: Plan, section: str) -> None:
    findings = load_findings(plan)
    with publish(plan, section) as folder:
        figures = write_paper(findings, folder) if findings else []
        write_json(folder / CAPTIONS, {figure.name: [figure.topic, figure.caption] for figure in figures})
