"""The assets, estimators, horizons and models that a reader can choose among."""

from collections.abc import Mapping
from dataclasses import dataclass

from volgrid.data.estimators import Estimator
from volgrid.report.answer import Advice
from volgrid.report.findings import Findings, select
from volgrid.report.page.glossary import estimator_meaning, model_meaning
from volgrid.wording import listing

UNSCORED_COLOUR = "#888888"


@dataclass(frozen=True)
class AssetChoice:
    """`note` says what the asset lacks."""

    name: str
    label: str
    is_portfolio: bool
    note: str


@dataclass(frozen=True)
class EstimatorChoice:
    name: str
    label: str
    meaning: str


@dataclass(frozen=True)
class HorizonChoice:
    name: str
    label: str
    is_compared: bool


@dataclass(frozen=True)
class ModelChoice:
    name: str
    label: str
    meaning: str
    colour: str


@dataclass(frozen=True)
class Axes:
    """The page opens on the first of each, or on the first horizon at which models were compared."""

    asset: list[AssetChoice]
    estimator: list[EstimatorChoice]
    horizon: list[HorizonChoice]
    model: list[ModelChoice]


def axes_of(findings: Findings, estimators: Mapping[str, Estimator]) -> Axes:
    outlook, label = findings.tables["outlook"], findings.label
    ranked = [name for group in findings.boards for name in findings.estimators_in(group)]
    horizons = sorted({*findings.horizons, *outlook["horizon"]})
    return Axes(
        _assets(findings),
        [EstimatorChoice(e, label(e), estimator_meaning(estimators[e])) for e in dict.fromkeys([*ranked, *estimators])],
        [HorizonChoice(str(h), findings.span(h), h in findings.horizons) for h in horizons],
        [
            ModelChoice(m, label(m), model_meaning(m, findings.models.get(m)), findings.colours.get(m, UNSCORED_COLOUR))
            for m in dict.fromkeys([*findings.models, *outlook["model"].unique()])
        ],
    )


def _assets(findings: Findings) -> list[AssetChoice]:
    tables, failures = findings.tables, dict(list(findings.tables["failures"].groupby("asset")))
    read = list(tables["assets"]["asset"])
    portfolios = [name for name in tables["outlook"]["asset"].unique() if name not in set(read)]
    choices = []
    for name in dict.fromkeys([*findings.shown_assets, *findings.assets, *read, *portfolios, *failures]):
        notes = ["This is a portfolio. Its backtests are under Portfolios."] * (name in portfolios)
        for reason, rows in failures[name].groupby("reason", sort=False) if name in failures else ():
            models, estimators = (listing(map(findings.label, rows[key].unique())) for key in ("model", "estimator"))
            notes.append(f"Missing for {models} on {estimators}: {str(reason).rstrip('.')}.")
        choices.append(AssetChoice(name, findings.asset_label(name), name in portfolios, " ".join(notes)))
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
