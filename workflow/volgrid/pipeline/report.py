"""The report job."""

import json
from functools import partial

import pyarrow.parquet as pq

from volgrid.api.folder import cell_path
from volgrid.api.scoring import Cell
from volgrid.evaluation.columns import Columns
from volgrid.pipeline.figures import CAPTIONS, load_findings
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.provenance import report_provenance
from volgrid.pipeline.publishing import kept_copy, publish
from volgrid.report.figures import SECTIONS
from volgrid.report.page import render_page
from volgrid.report.page.pictures import Picture

DRAWN = ["target_time", "forecast", "realized", "stand_in"]


def write_report(plan: Plan) -> None:
    pictures = [
        Picture(name, topic, caption, (kept_copy(plan, section) / "figures" / f"{name}.png").read_bytes())
        for section in SECTIONS
        for name, (topic, caption) in json.loads((kept_copy(plan, section) / CAPTIONS).read_bytes()).items()
    ]
    with publish(plan, "report") as folder:
        if findings := load_findings(plan):
            provenance = report_provenance(plan.study)
            page = render_page(findings, pictures, provenance, plan.study.estimators, partial(_read_cell, plan))
            (folder / "report.html").write_text(page, encoding="utf-8")


def _read_cell(plan: Plan, asset: str, estimator: str, horizon: int, model: str) -> Columns | None:
    path = plan.root / cell_path(Cell(asset, estimator, horizon, model))
    if not path.is_file():
        return None
    table = pq.ParquetFile(path).read(DRAWN, use_threads=False)
    return {name: table[name].to_numpy() for name in DRAWN}
