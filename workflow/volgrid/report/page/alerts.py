"""What in the data or the run should worry a reader."""

from collections.abc import Iterator
from dataclasses import dataclass

from volgrid.core.wording import counted, listing
from volgrid.data.rules import COPIED_OPENS, REPAIRS
from volgrid.report.causes import gravity, outlook_causes, title_of
from volgrid.report.findings import Findings, select
from volgrid.report.page.problems import FAILED, copied_opens, estimators_of_opens
from volgrid.report.risk_verdict import (
    BY_CHANCE,
    CHANCE_FAILURES,
    failed_backtests,
    failure_counts,
    recommended_backtests,
)


@dataclass(frozen=True)
class Worry:
    """The details are in the panel of a `view` that has this `source`, where the `asset` is selected.

    `estimators` are those whose verdict it bears on. A `search` of that panel finds its rows.
    """

    text: str
    asset: str = ""
    view: str = "assets"
    source: str = "problems"
    estimators: tuple[str, ...] = ()
    search: str = ""


def worries(findings: Findings, estimator: str, of_opens: list[Worry]) -> list[Worry]:
    """Those of one estimator's forecasts and of the whole study, the gravest first."""
    return [
        *_failures(findings, estimator),
        *_warnings(findings, estimator),
        *_backtests(findings, estimator),
        *of_opens,
        *_failed_fits(findings, estimator),
        *_repairs(findings),
    ]


def open_worries(findings: Findings) -> list[Worry]:
    distorted, found = estimators_of_opens(findings), []
    for check, shares in copied_opens(findings).items():
        named = listing(f"{findings.asset_label(name)} ({share:.0%})" for name, share in shares.items())
        fact = f"Many opening prices of {named} only repeat {COPIED_OPENS[check]}."
        effect = f"That distorts the estimator {findings.labels(distorted)}, and can change its ranking."
        found.append(Worry(f"{fact} {effect}", next(iter(shares)), "data", "own_problems", distorted))
    return found


def _failures(findings: Findings, estimator: str) -> Iterator[Worry]:
    failures = findings.asset_failures
    is_scored = failures["asset"].isin([*findings.assets, *set(findings.portfolios) & set(findings.quoted["asset"])])
    if failed := list(failures["asset"][~is_scored].unique()):
        yield Worry(f"Failed or could not be scored: {findings.asset_labels(failed)}.", search=FAILED)
    if others := set(failures["estimator"][is_scored]) - {estimator}:
        yield Worry(f"Some results are missing for the estimator {findings.labels(sorted(others))}.", search=FAILED)
    if len(partial := select(failures[is_scored], estimator=estimator)):
        models, assets = findings.labels(partial["model"]), list(partial["asset"].unique())
        yield Worry(f"Some results of {models} are missing for {findings.asset_labels(assets)}.", search=FAILED)


def _backtests(findings: Findings, estimator: str) -> Iterator[Worry]:
    """One for each horizon at which the VaR or the ES failed more often than chance would have it."""
    for horizon, backtests in select(recommended_backtests(findings), estimator=estimator).groupby("horizon"):
        failures = backtests["asset"][backtests["failed"]].value_counts()
        if max(failed_backtests(backtests)) > CHANCE_FAILURES * len(backtests):
            span = findings.span(int(str(horizon)))
            text = f"{span} ahead, over all assets and VaR levels, {failure_counts(backtests)}. {BY_CHANCE}"
            text += f" They fail for {findings.asset_labels(failures.index)}."
            yield Worry(text, str(failures.index[0]), "risk", "backtests")


def _warnings(findings: Findings, estimator: str) -> Iterator[Worry]:
    for cause in outlook_causes(findings.tables["warnings"], select(findings.quoted, estimator=estimator)):
        yield Worry(cause.line(findings.asset_label), search=cause.title)


def _failed_fits(findings: Findings, estimator: str) -> Iterator[Worry]:
    quoted = select(findings.quoted, estimator=estimator)[["asset", "estimator", "model"]].drop_duplicates()
    fits = findings.tables["fits"].merge(quoted)
    if failed := int(fits["failed_fits"].sum()):
        assets = list(fits["asset"][fits["failed_fits"] > 0])
        text = f"{counted(failed, 'refit')} of a recommended model failed on {findings.asset_labels(assets)}"
        yield Worry(f"{text}, so older fits were used.", assets[0], "data", "fits")


def _repairs(findings: Findings) -> Iterator[Worry]:
    audit = findings.tables["audit"]
    found = audit[audit["check"].isin(REPAIRS) & (audit["count"] > 0)].sort_values("count", ascending=False)
    for check in sorted(set(found["check"]), key=gravity):
        assets = findings.asset_labels(select(found, check=check)["asset"])
        yield Worry(
            f"{assets}: the data check found a fault in the price history ({title_of(check).lower()}).",
            search=title_of(check),
        )
