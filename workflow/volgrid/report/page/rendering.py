"""Renders report.html, the interactive report, from a study's findings. It is the entry point of this package.

The file holds everything that it needs: the text from the Jinja templates, a JSON description of the study and of the
page's layout, the compressed tables and charts, plotly.js, and the script that draws them in the browser.
"""

from dataclasses import asdict, dataclass
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from volgrid.evaluation.ranking import SHORT_SPAN_SHARE
from volgrid.evaluation.verdict import Verdict
from volgrid.report.figures.saved_figures import Picture
from volgrid.report.findings import Findings
from volgrid.report.page.alerts import copied_open_alerts, summary_alerts
from volgrid.report.page.bundling import bundle_scripts
from volgrid.report.page.charts import CellLoader, ModelsToDraw
from volgrid.report.page.date_ranking import LOG_SCALE, date_ranking_payloads
from volgrid.report.page.embedded_figures import embed_figures
from volgrid.report.page.glossary import explain_model_abbreviations, glossary_terms
from volgrid.report.page.headings import column_heading
from volgrid.report.page.page_encoding import compress
from volgrid.report.page.page_tables import page_tables, regime_dates
from volgrid.report.page.panels import PagePanel, PageView
from volgrid.report.page.payloads import (
    PageBudget,
    asset_table_payloads,
    chart_payloads,
    outlook_payloads,
    study_tables_payload,
)
from volgrid.report.page.selection_options import SelectionOptions, leading_models, selection_options
from volgrid.report.page.views import page_views
from volgrid.report.recommendations import (
    VERSUS_BENCHMARK_LABELS,
    Recommendation,
    at_scored_horizons,
    describe_target,
    merged_caveats,
    recommend_models,
    recommendation_sentence,
)
from volgrid.report.risk_verdict import risk_paragraphs
from volgrid.report.verdict_text import verdict_sentences

DEFAULT_BUDGET = PageBudget()


@dataclass(frozen=True)
class Provenance:
    """What a reader needs to run the study again: its `settings` as YAML, and the `versions` of the libraries."""

    settings: str
    versions: dict[str, str]


def render_page(
    findings: Findings,
    pictures: list[Picture],
    provenance: Provenance,
    load_cell: CellLoader,
    budget: PageBudget = DEFAULT_BUDGET,
) -> str:
    """Return the HTML of the report.

    `pictures` are the study's static figures. `load_cell(asset, estimator, horizon, model)` returns all of a model's
    out-of-sample forecasts, including those before the test period, or None if the model failed.
    """
    options = selection_options(findings)
    recommendations = recommend_models(findings)
    leading = leading_models(findings, recommendations, options)
    tables = page_tables(findings, options, recommendations)
    views = page_views(findings, tables, has_figures=bool(pictures))

    # A table is split by asset, so that the browser need only unpack one asset's rows, unless a panel shows it whole.
    table_panels = [panel for view in views for panel in view.panels if panel.kind not in ("text", "lines")]
    study_tables = {panel.source: tables[panel.source] for panel in table_panels if not panel.is_about_an_asset}
    asset_tables = {panel.source: tables[panel.source] for panel in table_panels if panel.source not in study_tables}
    layouts = {
        panel.source: _table_layout(panel, tables[panel.source], is_split_by_asset=panel.source in asset_tables)
        for panel in table_panels
    }

    templates = Environment(loader=PackageLoader("volgrid.report"), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"label": findings.label, "horizon_label": findings.horizon_label}
    template = templates.get_template("report.html")
    variables = _text_variables(findings, options, recommendations) | {
        "findings": findings,
        "provenance": provenance,
        "options": options,
        "views": views,
        "panel_keys": {(view.name, panel.source): key for view in views for key, panel in view.panels_by_key.items()},
        "figure_names": [picture.name for picture in pictures],
        "study": _study_json(findings, options, views, layouts, leading),
        "payloads": _payloads(findings, options, study_tables, asset_tables, leading, load_cell, budget),
        "script": bundle_scripts(),
    }
    # A first rendering, without the static figures, measures the room that is left for them.
    spare_bytes = budget.page - len(template.render(variables, embedded_figures=[]).encode())
    return template.render(variables, embedded_figures=embed_figures(pictures, min(spare_bytes, budget.figures)))


def _text_variables(
    findings: Findings, options: SelectionOptions, recommendations: list[Recommendation]
) -> dict[str, object]:
    """Return the sentences that `templates/texts.html` lays out. Most are given for each estimator."""
    estimators = [estimator.name for estimator in options.estimator]
    scored = {estimator: at_scored_horizons(recommendations, estimator) for estimator in estimators}
    open_price_alerts = copied_open_alerts(findings)
    return {
        "recommendations": recommendations,
        "scored_recommendations": scored,
        "recommendation_sentences": {
            estimator: recommendation_sentence(findings, choices) for estimator, choices in scored.items() if choices
        },
        "caveats": {estimator: merged_caveats(choices) for estimator, choices in scored.items()},
        "target": describe_target(findings),
        "copied_open_alerts": open_price_alerts,
        "alerts": {estimator: summary_alerts(findings, estimator, open_price_alerts) for estimator in estimators},
        "risk_paragraphs": {estimator: risk_paragraphs(findings, estimator) for estimator in estimators},
        "leaderboard_sentences": {
            group: verdict_sentences(Verdict.from_ranking(board), findings.label)
            for group, board in findings.leaderboards.items()
        },
        "glossary": glossary_terms(findings),
        "model_abbreviations": explain_model_abbreviations(findings),
    }


def _study_json(
    findings: Findings,
    options: SelectionOptions,
    views: list[PageView],
    table_layouts: dict[str, dict[str, object]],
    leading: ModelsToDraw,
) -> dict[str, object]:
    """Describe the study and the page's layout to the browser, as the `Study` of `templates/types.d.ts`.

    `leading` has the models that a chart shows at first, by estimator and horizon.
    """
    return asdict(options) | {
        "name": findings.name,
        "benchmark": findings.benchmark,
        "period": findings.period_word.capitalize(),
        "view": [{"name": view.name, "label": view.label} for view in views],
        "panels": {key: asdict(panel) for view in views for key, panel in view.panels_by_key.items()},
        "tables": table_layouts,
        "leading_models": {f"{estimator}|{horizon}": models for (estimator, horizon), models in leading.items()},
        "log_scale": LOG_SCALE,
        "min_count_share": SHORT_SPAN_SHARE,
        "regimes": regime_dates(findings),
        "versus_benchmark": VERSUS_BENCHMARK_LABELS,
    }


def _table_layout(panel: PagePanel, table: pd.DataFrame, is_split_by_asset: bool) -> dict[str, object]:
    columns = [
        asdict(column_heading(panel.source, table[name], panel.is_listed)) | {"name": str(name)} for name in table
    ]
    return {"columns": columns, "by_asset": is_split_by_asset}


def _payloads(
    findings: Findings,
    options: SelectionOptions,
    study_tables: dict[str, pd.DataFrame],
    asset_tables: dict[str, pd.DataFrame],
    leading: ModelsToDraw,
    load_cell: CellLoader,
    budget: PageBudget,
) -> dict[str, str]:
    """Return the compressed parts of the page, by the id of their element. The charts get the bytes that are left."""
    assets = [asset.name for asset in options.asset]
    payloads = {
        "tables": study_tables_payload(study_tables),
        **asset_table_payloads(asset_tables, assets, [*findings.portfolios, *findings.featured_assets], budget.tables),
        **outlook_payloads(findings, assets),
        **date_ranking_payloads(findings, load_cell, budget.date_ranking),
    }
    leading_where_scored = {
        (estimator, horizon): models
        for (estimator, horizon), models in leading.items()
        if estimator in findings.group_by_estimator and horizon in findings.horizons
    }
    chart_bytes = budget.data - sum(map(len, payloads.values()))
    payloads |= chart_payloads(findings, assets, leading_where_scored, load_cell, chart_bytes, budget.featured_charts)
    # plotly.js is read as a file, which avoids importing the Python half of plotly.
    plotly_file = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    return payloads | {"plotly": compress(plotly_file.read_bytes())}
