"""The report: one HTML file that needs no network."""

import base64
import io
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from volgrid.report.facts import Provenance
from volgrid.report.findings import Findings
from volgrid.report.slices import pack_table, page_charts, page_tables
from volgrid.report.verdict import answer, risk_sentences


@dataclass(frozen=True)
class Picture:
    name: str
    topic: str
    caption: str
    png: bytes

    @property
    def embedded(self) -> dict[str, Any]:
        """The picture with 256 colours, a third of the size."""
        image, smaller = Image.open(io.BytesIO(self.png)).convert("RGB"), io.BytesIO()
        image.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(smaller, "PNG")
        return {"width": image.width, "height": image.height, "base64": base64.b64encode(smaller.getvalue()).decode()}


def render_page(findings: Findings, pictures: list[Picture], provenance: Provenance) -> str:
    boards = {f"leaderboard_{group}": board.drop(columns="group") for group, board in findings.boards.items()}
    whole = boards | {"regime_winners": findings.tables["regime_winners"]}
    data = {
        "colours": findings.colours,
        "models": list(findings.models),
        "shown": list(dict.fromkeys([*findings.leading(findings.main_group, 2), findings.benchmark])),
        "tables": page_tables(findings) | {name: pack_table(table) for name, table in whole.items()},
        "charts": page_charts(findings),
    }
    templates = Environment(loader=PackageLoader("volgrid.report"), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(
        findings=findings,
        answer=answer(findings),
        risk_answer=risk_sentences(findings),
        pictures=pictures,
        provenance=provenance,
        data=data,
    )
