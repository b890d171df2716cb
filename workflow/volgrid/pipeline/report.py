"""The report job."""

import json

from volgrid.pipeline.figures import CAPTIONS, load_findings
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.provenance import report_provenance
from volgrid.pipeline.publishing import kept_copy, publish
from volgrid.report.figures import SECTIONS
from volgrid.report.page import Picture, render_page


def write_report(plan: Plan) -> None:
    pictures = [
        Picture(name, topic, caption, (kept_copy(plan, section) / "figures" / f"{name}.png").read_bytes())
        for section in SECTIONS
        for name, (topic, caption) in json.loads((kept_copy(plan, section) / CAPTIONS).read_bytes()).items()
    ]
    with publish(plan, "report") as folder:
        if findings := load_findings(plan):
            page = render_page(findings, pictures, report_provenance(plan.study))
            (folder / "report.html").write_text(page, encoding="utf-8")
