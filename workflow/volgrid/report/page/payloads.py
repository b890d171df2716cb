"""Packs a study's tables and charts into the payloads of the report page, within a budget of bytes.

A payload is gzipped JSON in a `<script>` element, and the browser unpacks it only when it is needed. The functions
here return payloads by that element's id. The ids of an asset's payloads ("tables-3", "charts-3", "outlook-3") end in
its index in `assets`, the page's menu of assets and portfolios. To fit the budget, a large study's charts are thinned
(lose points) or show fewer models, and later assets lose their less important tables.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from volgrid.evaluation.tables import declaration_or_default
from volgrid.report.findings import Findings
from volgrid.report.page.charts import CellLoader, ModelsToDraw, asset_charts, outlook_charts
from volgrid.report.page.page_encoding import compress_json, encode_chart, json_values

# One point of one line takes about this much once it is compressed.
BYTES_PER_POINT = 1.5
# However tight the budget, a chart keeps this many points, so that it still has a shape.
MIN_CHART_POINTS = 40
# A running total moves slowly, so when charts are thinned it gets only this share of the points.
SMOOTH_POINT_SHARE = 1 / 3
FEWER_MODELS_NOTE = "This study is large, so this asset's charts have only the recommended and the leading models."


@dataclass(frozen=True)
class PageBudget:
    """The sizes, in bytes, that the page and its parts aim to stay under.

    Attributes
    ----------
    data
        All tables and charts. The charts get what the other payloads leave of it.
    tables
        The assets' tables. Once it is spent, further assets keep only the tables declared with `page="always"`.
    date_ranking
        The losses by date, from which the browser ranks the models between any two dates.
    featured_charts
        The charts of the portfolios and the featured assets, if not all charts fit.
    figures
        The static figures. They also get no more than the other parts leave of `page`.
    page
        The whole HTML file.
    """

    data: int = 19_000_000
    tables: int = 4_000_000
    date_ranking: int = 3_000_000
    featured_charts: int = 5_000_000
    figures: int = 2_000_000
    page: int = 25_000_000


def study_tables_payload(tables: Mapping[str, pd.DataFrame]) -> str:
    """Pack the tables that are not split by asset, each as a list of columns."""
    return compress_json(
        {name: [json_values(table[column]).tolist() for column in table] for name, table in tables.items()}
    )


def asset_table_payloads(
    tables: Mapping[str, pd.DataFrame], assets: list[str], featured: list[str], budget_bytes: int
) -> dict[str, str]:
    """Pack each asset's rows of these tables, beginning with the `featured` assets.

    Once the budget is spent, a table that is not declared as always on the page is stored as None.
    """
    columns = {name: [json_values(table[column]) for column in table] for name, table in tables.items()}
    rows_by_asset = {
        name: table.groupby("portfolio" if "portfolio" in table else "asset", sort=False).indices
        for name, table in tables.items()
    }
    payloads = {}
    for asset in dict.fromkeys([*featured, *assets]):
        asset_tables = {
            name: [values[rows[asset]].tolist() for values in columns[name]]
            if budget_bytes > 0 or declaration_or_default(name).page == "always"
            else None
            for name, rows in rows_by_asset.items()
            if asset in rows
        }
        payload = compress_json(asset_tables)
        payloads[f"tables-{assets.index(asset)}"] = payload
        budget_bytes -= len(payload)
    return payloads


def outlook_payloads(findings: Findings, assets: list[str]) -> dict[str, str]:
    """Pack each asset's and portfolio's charts of its latest forecasts. They are short, and never thinned."""
    return {
        f"outlook-{assets.index(str(asset))}": compress_json(
            {key: encode_chart(chart, len(chart.x)) for key, chart in outlook_charts(findings, str(asset), rows)}
        )
        for asset, rows in findings.tables["outlook"].groupby("asset", sort=False)
    }


def chart_payloads(
    findings: Findings,
    assets: list[str],
    leading_models: ModelsToDraw,
    load_cell: CellLoader,
    budget_bytes: int,
    featured_budget_bytes: int,
) -> dict[str, str]:
    """Pack the charts of every scored asset and portfolio.

    If they do not all fit, the portfolios and the featured assets keep every model, within at most half of the
    budget, and the other assets keep only the `leading_models`.
    """
    all_models = {key: list(findings.models) for key in leading_models}
    charted = [*findings.portfolios, *findings.assets]
    featured = [*findings.portfolios, *findings.featured_assets]
    full_bytes = (
        BYTES_PER_POINT * _lines_per_asset(all_models) * sum(_history_periods(findings, asset) for asset in charted)
    )
    if len(featured) == len(charted) or full_bytes <= budget_bytes:
        return _pack_charts(findings, assets, charted, all_models, load_cell, budget_bytes)
    featured_budget_bytes = min(featured_budget_bytes, budget_bytes // 2)
    payloads = _pack_charts(findings, assets, featured, all_models, load_cell, featured_budget_bytes)
    others = [asset for asset in charted if asset not in featured]
    remaining_bytes = budget_bytes - sum(map(len, payloads.values()))
    return payloads | _pack_charts(findings, assets, others, leading_models, load_cell, remaining_bytes)


def _pack_charts(
    findings: Findings,
    assets: list[str],
    assets_to_pack: list[str],
    models_to_draw: ModelsToDraw,
    load_cell: CellLoader,
    budget_bytes: int,
) -> dict[str, str]:
    """Thin each asset's charts to an equal share of what remains of the budget.

    The assets with the shortest histories go first, so that the bytes which they do not need pass to the others.
    """
    latest = findings.tables["latest"]
    latest_rows = latest.groupby("asset", sort=False).indices
    draws_all_models = all(len(models) == len(findings.models) for models in models_to_draw.values())
    payloads = {}
    for packed_count, asset in enumerate(sorted(assets_to_pack, key=lambda asset: _history_periods(findings, asset))):
        asset_bytes = budget_bytes / (len(assets_to_pack) - packed_count)
        points_per_line = asset_bytes / _lines_per_asset(models_to_draw) / BYTES_PER_POINT
        is_thinned = points_per_line < _history_periods(findings, asset)
        charts = {}
        for key, chart in asset_charts(
            findings, asset, latest.iloc[latest_rows.get(asset, [])], models_to_draw, load_cell
        ):
            share = SMOOTH_POINT_SHARE if chart.is_smooth and is_thinned else 1
            note = "" if draws_all_models or chart.has_all_models else FEWER_MODELS_NOTE
            charts[key] = encode_chart(chart, max(int(points_per_line * share), MIN_CHART_POINTS), note)
        payload = compress_json(charts)
        payloads[f"charts-{assets.index(asset)}"] = payload
        budget_bytes -= len(payload)
    return payloads


def _lines_per_asset(models_to_draw: ModelsToDraw) -> float:
    """Estimate how many full-length lines one asset's charts hold.

    A chart has a line for each model, one for the outcome and one for the dates. Each noisy chart has a smooth
    partner: forecasts and cumulative loss for each estimator and horizon, and VaR and wealth for each estimator.
    """
    lines_per_chart = [len(models) + 2 for models in models_to_draw.values()]
    estimator_count = len({estimator for estimator, _ in models_to_draw})
    return (1 + SMOOTH_POINT_SHARE) * (sum(lines_per_chart) + max(lines_per_chart) * estimator_count)


def _history_periods(findings: Findings, asset: str) -> int:
    """Return the length of an asset's history. A portfolio counts as being as long as the longest asset."""
    if asset in findings.assets:
        return findings.assets[asset].periods
    return max(facts.periods for facts in findings.assets.values())
