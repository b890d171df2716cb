"""The report: one HTML file that needs no network."""

from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from volgrid.evaluation.ranking import SHORT_SHARE
from volgrid.evaluation.verdict import Verdict
from volgrid.report.answer import (
    VERSUS_BENCHMARK,
    advices,
    compared,
    recommendation,
    shared_caveats,
    target_words,
    verdict_sentences,
)
from volgrid.report.figures.saved_figures import Picture
from volgrid.report.findings import Findings
from volgrid.report.page.alerts import open_worries, worries
from volgrid.report.page.axes import axes_of, leading_models
from volgrid.report.page.charts import CellOf
from volgrid.report.page.contents import page_tables, regime_dates
from volgrid.report.page.glossary import model_terms, terms
from volgrid.report.page.headings import column_of
from volgrid.report.page.payloads import (
    Room,
    chart_payloads,
    compressed,
    outlook_payloads,
    span_payloads,
    table_payloads,
)
from volgrid.report.page.pictures import gallery_of
from volgrid.report.page.spans import LOG_SCALE
from volgrid.report.page.views import PagePanel, views_of
from volgrid.report.risk_verdict import risk_paragraphs

SCRIPTS = (
    *("elements.js", "store.js", "address.js", "numbers.js", "downloads.js", "tables.js", "grids.js"),
    *("tiles.js", "spans.js", "plots.js", "intervals.js", "lines.js", "place.js", "views.js"),
)
ROOM = Room()


@dataclass(frozen=True)
class Provenance:
    """`settings` is the study as YAML, and `versions` are by library."""

    settings: str
    versions: dict[str, str]


def render_page(
    findings: Findings,
    pictures: list[Picture],
    provenance: Provenance,
    cell_of: CellOf,
    room: Room = ROOM,
) -> str:
    """`cell_of` gives the forecasts of the whole out-of-sample period."""
    axes, advice = axes_of(findings), advices(findings)
    assets, names = [asset.name for asset in axes.asset], [estimator.name for estimator in axes.estimator]
    portfolios_first = [asset.name for asset in sorted(axes.asset, key=lambda asset: not asset.is_portfolio)]
    tables = page_tables(findings, portfolios_first, names, advice)
    views = views_of(findings, tables, bool(pictures))
    panels = {f"{view.name}-{place}": panel for view in views for place, panel in enumerate(view.panels)}
    tabular = [panel for panel in panels.values() if panel.kind not in ("text", "lines")]
    held = {panel.source: panel for panel in tabular}

    whole = {panel.source: tables[panel.source] for panel in tabular if not panel.is_about_an_asset}
    by_asset = {name: tables[name] for name in held if name not in whole}
    payloads = table_payloads(whole, by_asset, assets, [*findings.portfolios, *findings.shown_assets], room)
    payloads |= outlook_payloads(findings, assets) | span_payloads(findings, cell_of, room.spans)
    leading = leading_models(findings, advice, axes)
    scored = {(e, h): models for (e, h), models in leading.items() if e in findings.groups and h in findings.horizons}
    left = room.data - sum(map(len, payloads.values()))
    payloads |= chart_payloads(findings, assets, scored, cell_of, left, room.featured)

    study = asdict(axes) | {
        "name": findings.name,
        "benchmark": findings.benchmark,
        "period": findings.period.capitalize(),
        "view": [{"name": view.name, "label": view.label} for view in views],
        "panels": {key: asdict(panel) for key, panel in panels.items()},
        "tables": {name: _layout(panel, tables[name], name in by_asset) for name, panel in held.items()},
        "first_shown": {f"{estimator}|{horizon}": models for (estimator, horizon), models in leading.items()},
        "log_scale": LOG_SCALE,
        "short_share": SHORT_SHARE,
        "regimes": regime_dates(findings),
        "versus_benchmark": VERSUS_BENCHMARK,
    }
    of_opens, scored_advice = open_worries(findings), {name: compared(advice, name) for name in names}
    render = partial(
        _templates(findings).get_template("report.html").render,
        findings=findings,
        provenance=provenance,
        axes=axes,
        views=views,
        panel_keys={(key.split("-")[0], panel.source): key for key, panel in panels.items()},
        scored_advices=scored_advice,
        recommendations={name: recommendation(findings, own) for name, own in scored_advice.items() if own},
        caveats={name: shared_caveats(own) for name, own in scored_advice.items()},
        advices=advice,
        target=target_words(findings),
        open_worries=of_opens,
        worries_by_estimator={name: worries(findings, name, of_opens) for name in names},
        risk_verdicts={name: risk_paragraphs(findings, name) for name in names},
        pooled_verdicts={
            group: verdict_sentences(Verdict.of(board), findings.label) for group, board in findings.boards.items()
        },
        study=study,
        payloads=payloads | {"plotly": compressed(_plotly_script())},
    )
    spare = room.page - len(render(gallery=gallery_of(pictures, 0)).encode())
    return render(gallery=gallery_of(pictures, min(spare, room.figures)))


def _layout(panel: PagePanel, table: pd.DataFrame, by_asset: bool) -> dict[str, object]:
    columns = [asdict(column_of(panel.source, table[name], panel.is_known)) | {"name": str(name)} for name in table]
    return {"columns": columns, "by_asset": by_asset}


def _templates(findings: Findings) -> Environment:
    loader = PackageLoader("volgrid.report")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.filters["label"] = findings.label
    scripts = [loader.get_source(templates, name)[0] for name in SCRIPTS]
    templates.globals |= {"scripts": scripts, "glossary": terms(findings), "model_terms": model_terms(findings)}
    return templates


def _plotly_script() -> bytes:
    """Read as a file, since the Python half of plotly is not needed."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))).read_bytes()
