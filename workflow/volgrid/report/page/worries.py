"""What in the data or the run should worry a reader."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from volgrid.data.estimators import Estimator
from volgrid.data.rules import COPIED_OPENS, REPAIRS, ROUND_THE_CLOCK
from volgrid.report.findings import Findings, assets_by_warning, select
from volgrid.report.risk_verdict import failure_sentences
from volgrid.wording import counted, listing

SHOWN_WARNINGS = 3
DISTORTING_SHARE = 0.05


@dataclass(frozen=True)
class Worry:
    """`view` is where the details are. `estimators` are those whose verdict it bears on."""

    text: str
    view: str
    estimators: tuple[str, ...] = ()


def worries(findings: Findings, estimator: str, of_opens: list[Worry]) -> list[Worry]:
    """Those of one estimator's forecasts and of the whole study, the gravest first."""
    failing = failure_sentences(findings, estimator, failing_only=True)
    return [
        *_failures(findings, estimator),
        *([Worry(" ".join(failing), "risk")] if failing else []),
        *_warnings(findings, estimator),
        *of_opens,
        *_failed_fits(findings, estimator),
        *_repairs(findings),
    ]


def open_worries(findings: Findings, estimators: Mapping[str, Estimator]) -> list[Worry]:
    """Opens that are copies of a close, if an estimator needs them."""
    distorted = tuple(name for name, estimator in estimators.items() if "open" in estimator.columns)
    found = []
    for check, what in COPIED_OPENS.items():
        shares = []
        for row in select(findings.tables["audit"], check=check).to_dict("records"):
            facts = findings.assets.get(row["asset"])
            if facts and (check != "stale_open" or facts.per_year < ROUND_THE_CLOCK):
                shares.append((min(row["count"] / facts.periods, 1), findings.asset_label(facts.name)))
        named = [f"{name} ({share:.0%})" for share, name in sorted(shares, reverse=True) if share >= DISTORTING_SHARE]
        if named and distorted:
            fact = f"Many opening prices of {listing(named)} only repeat {what}."
            effect = f"That distorts {findings.labels(distorted)} on those dates, and can sway its verdict."
            found.append(Worry(f"{fact} {effect}", "data", distorted))
    return found


def _failures(findings: Findings, estimator: str) -> Iterator[Worry]:
    failures = findings.tables["failures"]
    portfolios = set(findings.tables["outlook"]["asset"]) - set(findings.tables["assets"]["asset"])
    is_scored = failures["asset"].isin([*findings.assets, *portfolios])
    if not is_scored.all():
        yield Worry(f"Failed or could not be scored: {findings.asset_labels(failures['asset'][~is_scored])}.", "data")
    if others := set(failures["estimator"][is_scored]) - {estimator}:
        yield Worry(f"Some results are missing under {findings.labels(sorted(others))}.", "data")
    if len(partial := select(failures[is_scored], estimator=estimator)):
        models = findings.labels(partial["model"])
        yield Worry(f"Some results of {models} are missing for {findings.asset_labels(partial['asset'])}.", "data")


def _warnings(findings: Findings, estimator: str) -> Iterator[Worry]:
    quoted = select(findings.tables["warnings"], estimator=estimator, level=findings.scoring.risk.levels[0])
    ordered = sorted(assets_by_warning(quoted).items(), key=lambda item: -len(item[1]))
    for text, names in ordered[:SHOWN_WARNINGS]:
        yield Worry(f"{findings.asset_labels(names)}: {text}", "assets")
    if others := {name for _, names in ordered[SHOWN_WARNINGS:] for name in names}:
        yield Worry(f"There are further warnings on {counted(len(others), 'asset')}.", "assets")


def _failed_fits(findings: Findings, estimator: str) -> Iterator[Worry]:
    quoted = select(findings.quoted, estimator=estimator)[["asset", "estimator", "model"]].drop_duplicates()
    fits = findings.tables["fits"].merge(quoted)
    if failed := int(fits["failed_fits"].sum()):
        where = findings.asset_labels(fits["asset"][fits["failed_fits"] > 0])
        yield Worry(f"{counted(failed, 'refit')} of a quoted model failed on {where}, so older fits stood in.", "data")


def _repairs(findings: Findings) -> Iterator[Worry]:
    audit = findings.tables["audit"]
    found = audit[audit["check"].isin(REPAIRS) & (audit["count"] > 0)].sort_values("count", ascending=False)
    if len(found):
        where = findings.asset_labels(found["asset"])
        yield Worry(f"The data check found bad prices, long gaps or unconfirmed jumps in {where}.", "data")
