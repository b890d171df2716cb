"""Puts together the views (the tabs) of the report page, and drops the panels that this study has no table for.

The modules named `*_panels` list what each view can show. `rendering` turns the result into HTML.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from volgrid.report.findings import Findings
from volgrid.report.page.accuracy_panels import forecasts_tab, ranking_tab, tests_tab
from volgrid.report.page.data_panels import data_tab
from volgrid.report.page.panels import PER_ASSET_ESTIMATOR, PER_PORTFOLIO_ESTIMATOR, WHOLE_STUDY, PagePanel, PageView
from volgrid.report.page.risk_panels import portfolios_tab, risk_tab
from volgrid.report.page.summary_panels import assets_tab, summary_tab

# The data check's table and the selected asset's problems are shown even without rows,
# since their panels then say that all is well.
SHOWN_WHEN_EMPTY = ("audit", "own_problems")


def page_views(findings: Findings, tables: Mapping[str, pd.DataFrame], has_figures: bool) -> list[PageView]:
    """Return the views that have something to show.

    A table that no view lists, such as a table that a developer has just declared, gets a plain panel on the
    Portfolios tab or the Data tab.
    """
    panels_by_view = {
        "summary": summary_tab(findings),
        "assets": assets_tab(findings),
        "ranking": ranking_tab(findings),
        "forecasts": forecasts_tab(findings),
        "tests": tests_tab(findings),
        "risk": risk_tab(findings),
        "portfolios": portfolios_tab(findings) if findings.portfolios else [],
        "data": data_tab(findings),
        "figures": [PagePanel("text", "figures", WHOLE_STUDY, "Further figures")] if has_figures else [],
        "terms": [PagePanel("text", "terms", WHOLE_STUDY, "Terms")],
    }
    listed = {panel.source for panels in panels_by_view.values() for panel in panels}
    for name, table in tables.items():
        if name in listed:
            continue
        title = name.replace("_", " ").capitalize()
        panel = PagePanel(
            "table", name, PER_ASSET_ESTIMATOR, title, caption=f"The rows of tables/{name}.csv.", is_listed=False
        )
        if "portfolio" in table:
            panels_by_view["portfolios"].append(replace(panel, filtered_by=PER_PORTFOLIO_ESTIMATOR))
        else:
            # The panel on running the study again stays last.
            panels_by_view["data"].insert(-1, panel)
    views = [PageView(name, list(_panels_with_data(panels, tables))) for name, panels in panels_by_view.items()]
    return [view for view in views if view.panels]


def _panels_with_data(panels: list[PagePanel], tables: Mapping[str, pd.DataFrame]) -> Iterator[PagePanel]:
    """Drop the panels whose table is missing or empty. A table is filtered only by columns that it has."""
    for panel in panels:
        if panel.kind in ("text", "lines", "span"):
            yield panel
        elif panel.source in tables and (len(tables[panel.source]) or panel.source in SHOWN_WHEN_EMPTY):
            yield replace(panel, filtered_by=tuple(key for key in panel.filtered_by if key in tables[panel.source]))
