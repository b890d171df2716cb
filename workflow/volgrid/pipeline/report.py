"""The report job."""

from volgrid.pipeline.figures import load_findings
from volgrid.pipeline.plan import FIGURE_SECTIONS, Plan
from volgrid.pipeline.publishing import publish, read_receipt
from volgrid.report.page import Picture, render_page


def write_report(plan: Plan) -> None:
    pictures = [
        Picture(name, topic, caption, (plan.root / "figures" / f"{name}.png").read_bytes())
        for section in FIGURE_SECTIONS
        for name, (topic, caption) in read_receipt(plan.receipt(section))["captions"].items()
    ]
    with publish(plan, "report") as folder:
        (folder / "report.html").write_text(
            render_page(load_findings(plan), pictures, plan.provenance), encoding="utf-8"
        )
