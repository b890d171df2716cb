"""Lists the assets, estimators, horizons and models that a reader of the report page can choose among.

Assets, estimators and horizons fill the drop-down menus at the top of the page, and models fill the charts' legends.
The page's JavaScript reads these dataclasses as JSON, so their fields must match `templates/types.d.ts`.
"""

from dataclasses import dataclass

from volgrid.report.findings import Findings, select
from volgrid.report.page.glossary import describe_model
from volgrid.report.recommendations import Recommendation

# This grey is for a model that has a latest forecast but could not be scored.
UNSCORED_COLOUR = "#888888"


@dataclass(frozen=True)
class SelectionOption:
    """One asset, estimator, horizon or model.

    Attributes
    ----------
    name
        Its name in the tables and in the page's address.
    label
        What the reader sees.
    note
        What a model or an estimator is, or which of an asset's results are missing.
    colour
        A model's colour.
    is_portfolio
        Whether an entry among the assets is a portfolio.
    is_compared
        False for a horizon that has a VaR but no comparison of models.
    """

    name: str
    label: str
    note: str = ""
    colour: str = ""
    is_portfolio: bool = False
    is_compared: bool = True


@dataclass(frozen=True)
class SelectionOptions:
    """The options of each menu, in the order in which it lists them."""

    asset: list[SelectionOption]
    estimator: list[SelectionOption]
    horizon: list[SelectionOption]
    model: list[SelectionOption]


def selection_options(findings: Findings) -> SelectionOptions:
    outlook = findings.tables["outlook"]
    return SelectionOptions(
        asset=_asset_options(findings),
        estimator=[
            SelectionOption(name, findings.label(name), note=f"{findings.estimators[name].description.text}.")
            for name in dict.fromkeys([*findings.ranked_estimators, *findings.estimators])
        ],
        horizon=[
            SelectionOption(str(horizon), findings.horizon_label(horizon), is_compared=horizon in findings.horizons)
            for horizon in sorted({*findings.horizons, *outlook["horizon"]})
        ],
        model=[
            SelectionOption(
                name,
                findings.label(name),
                note=describe_model(name, findings.models.get(name)),
                colour=findings.colours.get(name, UNSCORED_COLOUR),
            )
            for name in dict.fromkeys([*findings.models, *outlook["model"].unique()])
        ],
    )


def _asset_options(findings: Findings) -> list[SelectionOption]:
    """List the assets in this order: featured, scored, read but not scored, portfolios, and unreadable."""
    notes_by_asset: dict[str, list[str]] = {asset: [] for asset in sorted(set(findings.asset_failures["asset"]))}
    for (asset, reason), rows in findings.asset_failures.groupby(["asset", "reason"], sort=False):
        notes_by_asset[asset].append(
            f"Missing for {findings.list_labels(rows['model'])} on {findings.list_labels(rows['estimator'])}: "
            f"{str(reason).rstrip('.')}."
        )
    read_assets = findings.tables["assets"]["asset"]
    names = dict.fromkeys(
        [*findings.featured_assets, *findings.assets, *read_assets, *findings.portfolios, *notes_by_asset]
    )
    return [
        SelectionOption(
            name,
            findings.asset_label(name),
            note=" ".join(notes_by_asset.get(name, [])),
            is_portfolio=name in findings.portfolios,
        )
        for name in names
    ]


def leading_models(
    findings: Findings, recommendations: list[Recommendation], options: SelectionOptions
) -> dict[tuple[str, int], list[str]]:
    """Return the models that a chart shows at first, by estimator and horizon.

    They are the recommended model, the best model other than the benchmark, and the benchmark, in that order.
    """
    recommended = {(choice.estimator, choice.horizon): [choice.model] for choice in recommendations}
    leading = {}
    for estimator in (option.name for option in options.estimator):
        for horizon in (int(option.name) for option in options.horizon):
            ranked = select(findings.tables["rankings"], estimator=estimator, horizon=horizon)["model"]
            best_rival = ranked[ranked != findings.benchmark].head(1)
            models = [*recommended.get((estimator, horizon), []), *best_rival, findings.benchmark]
            leading[estimator, horizon] = list(dict.fromkeys(models))
    return leading
