"""Gathers the tables that the report page shows: the study's result tables, some adapted, and a few derived.

A panel names its table by its `source`, and `headings` gives the columns their headings and formats. The outlook
is the table of the latest forecasts, and `SLICE` stands for the columns asset, estimator and horizon.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from volgrid.core.errors import PRICES_OUT_OF_DATE
from volgrid.core.times import show_time
from volgrid.evaluation.ranking import SLICE
from volgrid.evaluation.regimes import regime_ratios
from volgrid.evaluation.tables import declaration_or_default
from volgrid.evaluation.verdict import ranked_rows
from volgrid.report.captions import scenario_title
from volgrid.report.findings import Findings, select
from volgrid.report.page.problems import list_problems, problems_by_asset, problems_by_cause
from volgrid.report.page.selection_options import SelectionOptions
from volgrid.report.recommendations import Recommendation
from volgrid.report.risk_verdict import RESULT_COLUMNS, recommended_backtests


def page_tables(
    findings: Findings, options: SelectionOptions, recommendations: list[Recommendation]
) -> dict[str, pd.DataFrame]:
    """Return every table of the page by name. An adapted table replaces the study's table of the same name."""
    tables = {name: findings.tables[name] for name in findings.tables if declaration_or_default(name).page != "never"}
    backtests = recommended_backtests(findings)
    problems = list_problems(findings)
    # A ranking group is a set of estimators that are ranked together. The page names it by listing them.
    group_labels = {group: findings.list_labels(findings.estimators_in(group)) for group in findings.leaderboards}
    winners = tables["regime_winners"].assign(
        dates=lambda rows: rows["regime"].map(regime_dates(findings)),
        group=lambda rows: rows["group"].map(group_labels),
    )
    return {
        **tables,
        **_portfolio_tables(findings),
        "overview": _overview(findings, options, recommendations, backtests),
        "outlook": _outlook(findings),
        "problems": problems_by_cause(findings, problems),
        "own_problems": problems_by_asset(findings, problems),
        "backtests": backtests.filter([*RESULT_COLUMNS, "correlation"]),
        "groups": pd.DataFrame(_asset_group_rows(findings, recommendations)),
        # The browser computes the rows of this table, the ranking between two dates.
        "span": pd.DataFrame(columns=["model", "loss_ratio", "wins", "n", "first", "last"]),
        "leaderboard": tables["leaderboard"].assign(group=lambda rows: rows["group"].map(group_labels)),
        "audit": _audit(findings),
        "failures": _failures_by_reason(findings),
        "files": pd.DataFrame(
            [(asset, file, sha256) for asset, facts in findings.assets.items() for file, sha256 in facts.files.items()],
            columns=["asset", "file", "sha256"],
        ),
        "regime_ratios": pd.concat(_regime_ratio_tables(findings)),
        "regime_winners": winners[["regime", "dates", *winners.columns.drop(["regime", "dates"])]],
    }


def regime_dates(findings: Findings) -> dict[str, str]:
    """Say in a few words which dates each regime covers."""
    dates = {"calm": "when not turbulent", "turbulent": "after a volatile spell"}
    for regime in findings.scoring.regimes:
        start = show_time(pd.Timestamp(regime.start)) if regime.start else "first forecast"
        # An end that was given as a date runs to the last moment of that day.
        end = show_time(pd.Timestamp(regime.end)).removesuffix(" 23:59") if regime.end else "last forecast"
        dates[regime.name] = f"{start} to {end}"
    return dates


def _outlook(findings: Findings) -> pd.DataFrame:
    """Return the outlook, which has a row for each VaR level. Without any VaR, keep one row, with a blank level."""
    outlook = findings.tables["outlook"]
    if "risk" in findings.tables or outlook["var"].notna().any():
        return outlook
    return outlook.drop_duplicates([*SLICE, "model"]).assign(level=np.nan)


def _overview(
    findings: Findings, options: SelectionOptions, recommendations: list[Recommendation], backtests: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each asset, estimator and horizon, beginning with the portfolios.

    A row has the recommended forecast at the lowest VaR level, with that model's accuracy and backtest. An asset
    without a forecast still has its rows, and their `warnings` say why. `is_old` flags prices that are out of date.
    """
    forecasts = findings.recommended_outlook.sort_values("level", kind="stable").drop_duplicates(SLICE)
    forecast_columns = [
        *("model", "origin", "volatility", "low", "high", "level", "var", "es", "warnings", "percentile"),
        *forecasts.columns.intersection(["capital", "var_money", "es_money", "currency"]),
    ]
    assets = [asset.name for asset in sorted(options.asset, key=lambda asset: not asset.is_portfolio)]
    estimators = [estimator.name for estimator in options.estimator]
    horizons = sorted({*findings.horizons, *forecasts["horizon"]})
    table = (
        pd.MultiIndex.from_product([assets, estimators, horizons], names=SLICE)
        .to_frame(index=False)
        .merge(forecasts[[*SLICE, *forecast_columns]], how="left")
        .merge(findings.tables["losses"][[*SLICE, "model", "loss_ratio"]], how="left")
        .merge(findings.tables["winners"][[*SLICE, "best"]], how="left")
        .merge(backtests[list(RESULT_COLUMNS)], how="left")
    )

    failure_reasons = findings.tables["failures"].groupby(["asset", "estimator"])["reason"].first().to_dict()
    why_no_forecast = [
        f"No forecast: {failure_reasons[series]}" if series in failure_reasons else "No forecast."
        for series in zip(table["asset"], table["estimator"], strict=True)
    ]
    comparisons = {
        (choice.estimator, choice.horizon, choice.model): _comparison_sentence(findings, choice)
        for choice in recommendations
    }
    group_members = pd.Series(findings.asset_groups, dtype=object).explode()
    groups_by_asset = pd.Series(group_members.index, group_members.to_numpy(), dtype="str").groupby(level=0)
    is_old = table["asset"].isin(select(findings.tables["notices"], kind=PRICES_OUT_OF_DATE)["asset"])
    return table.assign(
        warnings=table["warnings"].where(table["model"].notna(), pd.Series(why_no_forecast)),
        comparison=list(map(comparisons.get, zip(table["estimator"], table["horizon"], table["model"], strict=True))),
        group=table["asset"].map(groups_by_asset.agg(", ".join)),
        is_old=is_old,
        is_current=~is_old,
    )


def _comparison_sentence(findings: Findings, choice: Recommendation) -> str:
    """Say how the recommended model stands against the benchmark."""
    if choice.model == findings.benchmark:
        return f"This is the benchmark. It is recommended because {choice.standing.clause}."
    if choice.ratio is None:
        return f"It is recommended because {choice.standing.clause}."
    return (
        f"{'Over all assets, its' if len(findings.assets) > 1 else 'Its'} error is {choice.ratio:.3f} times that of "
        f"the benchmark, {findings.benchmark_label}: {choice.versus_benchmark}."
    )


def _asset_group_rows(findings: Findings, recommendations: list[Recommendation]) -> Iterator[dict[str, object]]:
    """Compare the recommended model with the benchmark on all assets, and on each group of assets.

    If the benchmark itself is recommended, it is compared with the best other model.
    """
    for choice in recommendations:
        keys = {"estimator": choice.estimator, "horizon": choice.horizon}
        ranking = select(findings.tables["rankings"], **keys)
        rivals = [model for model in [findings.benchmark, *ranking["model"]] if model != choice.model]
        if len(findings.assets) < 2 or not rivals or choice.model not in set(ranking["model"]):
            continue
        losses = ranked_rows(select(findings.tables["losses"], **keys), ranking)
        losses = losses.pivot(index="asset", columns="model", values="loss_ratio")
        all_ratios = (losses[choice.model] / losses[rivals[0]]).dropna()
        for group, assets in [("All assets", all_ratios.index), *findings.asset_groups.items()]:
            ratios = all_ratios[all_ratios.index.isin(assets)]
            if len(ratios):
                yield keys | {
                    "group": group,
                    "model": choice.model,
                    "against": rivals[0],
                    "loss_ratio": np.exp(np.log(ratios).mean()),
                    "wins": f"{(ratios < 1).sum():,} of {len(ratios):,}",
                    "best_asset": ratios.idxmin(),
                    "lowest_ratio": ratios.min(),
                    "worst_asset": ratios.idxmax(),
                    "highest_ratio": ratios.max(),
                }


def _audit(findings: Findings) -> pd.DataFrame:
    """Return the rules of the data check that found something, and what stopped each asset that could not be read."""
    audit = findings.tables["audit"]
    notices = findings.tables["notices"]
    # An asset that could not be read has notices, but no rows from the data check.
    errors = notices[~notices["asset"].isin([*audit["asset"], *findings.portfolios])]
    error_rows = pd.DataFrame(
        {
            "asset": errors["asset"],
            "check": errors["kind"],
            "examples": errors["dates"],
            "rule": (errors["text"] + ". " + errors["advice"]).where(errors["advice"] != "", errors["text"]),
        }
    )
    return pd.concat([audit.query("count > 0"), error_rows], ignore_index=True)


def _portfolio_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    """Return each portfolio's recommended forecast, its positions' contributions and its stress tests.

    The contributions are those to the recommended forecast at the lowest VaR level, the largest first.
    """
    if "contributions" not in findings.tables or findings.tables["contributions"].empty:
        return {}
    # Only a portfolio's rows of the outlook have a correlation model.
    outlook = findings.recommended_outlook.dropna(subset="correlation").rename(columns={"asset": "portfolio"})
    keys = select(outlook, level=outlook["level"].min())[["portfolio", "estimator", "horizon", "model", "level"]]
    contributions = findings.tables["contributions"].merge(keys)

    stress = findings.tables["stress"]
    titles = {
        scenario: scenario_title(scenario, kind, findings.period_word)
        for scenario, kind in zip(stress["scenario"], stress["kind"], strict=True)
    }
    replayed_moves = [
        f"The move from the close of {show_time(start)} to that of {show_time(end)}. " if pd.notna(start) else ""
        for start, end in zip(stress["start"], stress["end"], strict=True)
    ]
    return {
        "portfolio_outlook": outlook,
        "contributions": contributions.sort_values(["var", "volatility"], key=abs, ascending=False, kind="stable"),
        "stress": stress.drop(columns="note").assign(
            scenario=stress["scenario"].map(titles),
            description=(pd.Series(replayed_moves, stress.index, dtype="str") + stress["note"]).str.strip(),
        ),
        "stress_parts": findings.tables["stress_parts"].assign(scenario=lambda rows: rows["scenario"].map(titles)),
    }


def _failures_by_reason(findings: Findings) -> pd.DataFrame:
    """Return a row for each asset and reason, with the estimators and the models that failed for that reason."""
    rows = [
        (
            asset,
            ", ".join(map(findings.label, failures["estimator"].unique())),
            ", ".join(map(findings.label, failures["model"].unique())),
            reason,
        )
        for (asset, reason), failures in findings.tables["failures"].groupby(["asset", "reason"], sort=False)
    ]
    return pd.DataFrame(rows, columns=["asset", "estimators", "models", "reason"])


def _regime_ratio_tables(findings: Findings) -> Iterator[pd.DataFrame]:
    """Yield for each ranking its models' loss ratios in each regime, as geometric means over its assets."""
    for (estimator, horizon), ranking in findings.tables["rankings"].groupby(["estimator", "horizon"], sort=False):
        rows = ranked_rows(select(findings.tables["regimes"], estimator=estimator, horizon=horizon), ranking)
        yield (
            regime_ratios(rows, findings.benchmark)
            .rename_axis(index="model", columns="regime")
            .melt(ignore_index=False, value_name="loss_ratio")
            .reset_index()
            .assign(estimator=estimator, horizon=horizon)
        )
