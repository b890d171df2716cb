"""What in the data or the run should worry a reader."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from volgrid.data.rules import COPIED_OPENS, REPAIRS, ROUND_THE_CLOCK
from volgrid.report.findings import Findings, assets_by_warning, select
from volgrid.report.page.doubts import DOUBTFUL, FAILED
from volgrid.report.risk_verdict import failure_sentences, quoted_backtests
from volgrid.wording import counted, listing

SHOWN_WARNINGS = 3
DISTORTING_SHARE = 0.05


@dataclass(frozen=True)
class Worry:
    """The details are in the panel of a `view` that has this `source`, with the first of the `assets` selected.

    `estimators` are those whose verdict it bears on. A `search` of that panel finds its rows.
    """

    text: str
    assets: Sequence[str] = ()
    view: str = "assets"
    source: str = "doubts"
    estimators: tuple[str, ...] = ()
    search: str = ""


def worries(findings: Findings, estimator: str, of_opens: list[Worry]) -> list[Worry]:
    """Those of one estimator's forecasts and of the whole study, the gravest first."""
    return [
        *_failures(findings, estimator),
        *_backtests(findings, estimator),
        *_warnings(findings, estimator),
        *of_opens,
        *_failed_fits(findings, estimator),
        *_repairs(findings),
    ]


def open_worries(findings: Findings) -> list[Worry]:
    """Opens that are copies of a close, if an estimator needs them."""
    distorted = tuple(name for name, estimator in findings.estimators.items() if "open" in estimator.columns)
    found = []
    for check, what in COPIED_OPENS.items():
        shares = []
        for row in select(findings.tables["audit"], check=check).to_dict("records"):
            facts = findings.assets.get(row["asset"])
            if facts and (check != "stale_open" or facts.per_year < ROUND_THE_CLOCK):
                shares.append((min(row["count"] / facts.periods, 1), facts.name))
        worst = {name: share for share, name in sorted(shares, reverse=True) if share >= DISTORTING_SHARE}
        named = [f"{findings.asset_label(name)} ({share:.0%})" for name, share in worst.items()]
        if named and distorted:
            fact = f"Many opening prices of {listing(named)} only repeat {what}."
            effect = f"That distorts {findings.labels(distorted)} on those dates, and can sway its verdict."
            found.append(Worry(f"{fact} {effect}", list(worst), "data", "audit", distorted))
    return found


def _failures(findings: Findings, estimator: str) -> Iterator[Worry]:
    failures = findings.tables["failures"]
    is_scored = failures["asset"].isin([*findings.assets, *set(findings.portfolios) & set(findings.quoted["asset"])])
    if failed := list(failures["asset"][~is_scored].unique()):
        yield Worry(f"Failed or could not be scored: {findings.asset_labels(failed)}.", failed, search=FAILED)
    if others := set(failures["estimator"][is_scored]) - {estimator}:
        yield Worry(f"Some results are missing under {findings.labels(sorted(others))}.", search=FAILED)
    if len(partial := select(failures[is_scored], estimator=estimator)):
        models, assets = findings.labels(partial["model"]), list(partial["asset"].unique())
        yield Worry(f"Some results of {models} are missing for {findings.asset_labels(assets)}.", assets, search=FAILED)


def _backtests(findings: Findings, estimator: str) -> Iterator[Worry]:
    if failing := failure_sentences(findings, estimator, failing_only=True):
        assets = list(
            select(quoted_backtests(findings), estimator=estimator, failed=True)["asset"].value_counts().index
        )
        source = "portfolio_risk" if assets[0] in findings.portfolios else "risk"
        yield Worry(" ".join([*failing, f"Most fail for {findings.asset_label(assets[0])}."]), assets, "risk", source)


def _warnings(findings: Findings, estimator: str) -> Iterator[Worry]:
    quoted = select(findings.tables["warnings"], estimator=estimator, level=findings.scoring.risk.levels[0])
    ordered = sorted(assets_by_warning(quoted).items(), key=lambda item: -len(item[1]))
    without_advice = {str(notice): notice.text for notice in quoted["notice"]}
    for text, names in ordered[:SHOWN_WARNINGS]:
        yield Worry(f"{findings.asset_labels(names)}: {text}", names, search=without_advice[text])
    if others := list(dict.fromkeys(name for _, names in ordered[SHOWN_WARNINGS:] for name in names)):
        yield Worry(f"There are further warnings on {findings.asset_labels(others)}.", others)


def _failed_fits(findings: Findings, estimator: str) -> Iterator[Worry]:
    quoted = select(findings.quoted, estimator=estimator)[["asset", "estimator", "model"]].drop_duplicates()
    fits = findings.tables["fits"].merge(quoted)
    if failed := int(fits["failed_fits"].sum()):
        assets = list(fits["asset"][fits["failed_fits"] > 0])
        text = f"{counted(failed, 'refit')} of a quoted model failed on {findings.asset_labels(assets)}"
        yield Worry(f"{text}, so older fits stood in.", assets, "data", "fits")


def _repairs(findings: Findings) -> Iterator[Worry]:
    audit = findings.tables["audit"]
    found = audit[audit["check"].isin(REPAIRS) & (audit["count"] > 0)].sort_values("count", ascending=False)
    if len(found):
        where = findings.asset_labels(found["asset"])
        yield Worry(
            f"The data check found bad prices, long gaps or unconfirmed jumps in {where}.",
            list(found["asset"].unique()),
            search=DOUBTFUL,
        )
