"""The assets, estimators, horizons and models that a reader can choose among."""

from dataclasses import dataclass

from volgrid.report.answer import Advice
from volgrid.report.findings import Findings, select
from volgrid.report.page.glossary import model_meaning

UNSCORED_COLOUR = "#888888"


@dataclass(frozen=True)
class Choice:
    """`note` says what a model or an estimator is, or what an asset lacks. `is_compared` is about a horizon."""

    name: str
    label: str
    note: str = ""
    colour: str = ""
    is_portfolio: bool = False
    is_compared: bool = True


@dataclass(frozen=True)
class Axes:
    """The page opens on the first of each, or on the first horizon at which models were compared."""

    asset: list[Choice]
    estimator: list[Choice]
    horizon: list[Choice]
    model: list[Choice]


def axes_of(findings: Findings) -> Axes:
    outlook, label, estimators = findings.tables["outlook"], findings.label, findings.estimators
    ranked = [name for group in findings.boards for name in findings.estimators_in(group)]
    horizons = sorted({*findings.horizons, *outlook["horizon"]})
    return Axes(
        _assets(findings),
        [Choice(e, label(e), f"{estimators[e].meaning.text}.") for e in dict.fromkeys([*ranked, *estimators])],
        [Choice(str(h), findings.span(h), is_compared=h in findings.horizons) for h in horizons],
        [
            Choice(m, label(m), model_meaning(m, findings.models.get(m)), findings.colours.get(m, UNSCORED_COLOUR))
            for m in dict.fromkeys([*findings.models, *outlook["model"].unique()])
        ],
    )


def _assets(findings: Findings) -> list[Choice]:
    tables, failures = findings.tables, dict(list(findings.asset_failures.groupby("asset")))
    read = list(tables["assets"]["asset"])
    portfolios = findings.portfolios
    choices = []
    for name in dict.fromkeys([*findings.shown_assets, *findings.assets, *read, *portfolios, *failures]):
        notes = []
        for reason, rows in failures[name].groupby("reason", sort=False) if name in failures else ():
            models, estimators = (findings.labels(rows[key]) for key in ("model", "estimator"))
            notes.append(f"Missing for {models} on {estimators}: {str(reason).rstrip('.')}.")
        choices.append(Choice(name, findings.asset_label(name), " ".join(notes), is_portfolio=name in portfolios))
    return choices


def leading_models(findings: Findings, advices: list[Advice], axes: Axes) -> dict[tuple[str, int], list[str]]:
    """By estimator and horizon: the quoted model, the benchmark, and the best of the benchmark's rivals."""
    quoted, leading = {(advice.estimator, advice.horizon): [advice.model] for advice in advices}, {}
    for estimator, horizon in ((e.name, int(h.name)) for e in axes.estimator for h in axes.horizon):
        ranked = select(findings.tables["rankings"], estimator=estimator, horizon=horizon)["model"]
        leader = ranked[ranked != findings.benchmark].head(1)
        models = [*quoted.get((estimator, horizon), []), *leader, findings.benchmark]
        leading[estimator, horizon] = list(dict.fromkeys(models))
    return leading
