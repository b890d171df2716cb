"""Writes the "Warnings" panel of the report's Summary tab.

Each alert is a sentence on something that should make a reader careful: a failed asset, a data warning, a failed
backtest or refit, or a fault in the prices. It links to the panel that has the details.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from volgrid.core.wording import format_count, join_names
from volgrid.data.rules import COPIED_OPENS, DEFECT_RULES
from volgrid.report.causes import cause_title, outlook_causes, severity_rank
from volgrid.report.findings import Findings, select
from volgrid.report.page.problems import FAILED_TITLE, copied_open_shares, estimators_using_opens
from volgrid.report.risk_verdict import (
    CHANCE_FAILURE_NOTE,
    CHANCE_FAILURE_RATE,
    failure_counts_clause,
    recommended_backtests,
)


@dataclass(frozen=True)
class PageAlert:
    """A warning on the page, with the target of its "Details" link.

    Attributes
    ----------
    asset
        The asset that the link selects. If it is blank, the reader's selection stays.
    view, source
        The link opens this tab, at the panel that shows this table.
    search
        The link types this into that panel's search field.
    estimators
        The alert is repeated beside the rankings of these estimators.
    """

    text: str
    asset: str = ""
    view: str = "assets"
    source: str = "problems"
    search: str = ""
    estimators: tuple[str, ...] = ()


def summary_alerts(findings: Findings, estimator: str, open_price_alerts: list[PageAlert]) -> list[PageAlert]:
    """Return the alerts to show while an estimator is selected, beginning with failures and data warnings.

    `open_price_alerts` comes from `copied_open_alerts`, and is the same for every estimator.
    """
    causes = outlook_causes(findings.tables["warnings"], select(findings.recommended_outlook, estimator=estimator))
    return [
        *_failure_alerts(findings, estimator),
        *(PageAlert(cause.line(findings.asset_label), search=cause.title) for cause in causes),
        *_backtest_alerts(findings, estimator),
        *open_price_alerts,
        *_failed_refit_alerts(findings, estimator),
        *_price_fault_alerts(findings),
    ]


def copied_open_alerts(findings: Findings) -> list[PageAlert]:
    """Warn of assets whose opening prices often copy a close, which distorts the estimators that use the open."""
    distorted_estimators = estimators_using_opens(findings)
    alerts = []
    for check, shares in copied_open_shares(findings).items():
        assets = join_names(f"{findings.asset_label(asset)} ({share:.0%})" for asset, share in shares.items())
        text = (
            f"Many opening prices of {assets} only repeat {COPIED_OPENS[check]}. "
            f"That distorts the estimator {findings.list_labels(distorted_estimators)}, and can change its ranking."
        )
        worst_asset = next(iter(shares))
        alerts.append(PageAlert(text, worst_asset, view="data", source="own_problems", estimators=distorted_estimators))
    return alerts


def _failure_alerts(findings: Findings, estimator: str) -> Iterator[PageAlert]:
    """Report the assets that have no results, then missing results under other estimators, then under `estimator`."""
    failures = findings.asset_failures
    forecast_portfolios = set(findings.portfolios) & set(findings.recommended_outlook["asset"])
    has_results = failures["asset"].isin([*findings.assets, *forecast_portfolios])
    if not has_results.all():
        assets = findings.list_asset_labels(failures["asset"][~has_results])
        yield PageAlert(f"Failed or could not be scored: {assets}.", search=FAILED_TITLE)

    other_estimators = sorted(set(failures["estimator"][has_results]) - {estimator})
    if other_estimators:
        text = f"Some results are missing for the estimator {findings.list_labels(other_estimators)}."
        yield PageAlert(text, search=FAILED_TITLE)

    missing = select(failures[has_results], estimator=estimator)
    if len(missing):
        assets = findings.list_asset_labels(missing["asset"])
        text = f"Some results of {findings.list_labels(missing['model'])} are missing for {assets}."
        yield PageAlert(text, search=FAILED_TITLE)


def _backtest_alerts(findings: Findings, estimator: str) -> Iterator[PageAlert]:
    """Report each horizon at which the VaR or the ES fails more backtests than a correct model would by chance."""
    for _, backtests in select(recommended_backtests(findings), estimator=estimator).groupby("horizon"):
        if backtests[["var_failed", "es_failed"]].sum().max() > CHANCE_FAILURE_RATE * len(backtests):
            assets_worst_first = backtests["asset"][backtests["failed"]].value_counts().index
            text = (
                f"{findings.horizon_label(backtests['horizon'].iloc[0])} ahead, over all assets and VaR levels, "
                f"{failure_counts_clause(backtests)}. {CHANCE_FAILURE_NOTE} "
                f"They fail for {findings.list_asset_labels(assets_worst_first)}."
            )
            yield PageAlert(text, str(assets_worst_first[0]), view="risk", source="backtests")


def _failed_refit_alerts(findings: Findings, estimator: str) -> Iterator[PageAlert]:
    """Report the assets on which a recommended model could not be estimated again at some date."""
    outlook = select(findings.recommended_outlook, estimator=estimator)
    fits = findings.tables["fits"].merge(outlook[["asset", "estimator", "model"]].drop_duplicates())
    assets = list(fits["asset"][fits["failed_fits"] > 0])
    if assets:
        text = (
            f"{format_count(int(fits['failed_fits'].sum()), 'refit')} of a recommended model failed on "
            f"{findings.list_asset_labels(assets)}, so older fits were used."
        )
        yield PageAlert(text, assets[0], view="data", source="fits")


def _price_fault_alerts(findings: Findings) -> Iterator[PageAlert]:
    """Report each fault that the data check found and that a sound price file never has."""
    audit = findings.tables["audit"]
    faults = audit[audit["check"].isin(DEFECT_RULES) & (audit["count"] > 0)].sort_values("count", ascending=False)
    for check in sorted(set(faults["check"]), key=severity_rank):
        assets = findings.list_asset_labels(select(faults, check=check)["asset"])
        text = f"{assets}: the data check found a fault in the price history ({cause_title(check).lower()})."
        yield PageAlert(text, search=cause_title(check))
