"""The tables that the page holds: the study's own, and a few that join them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from volgrid.core.times import show_time
from volgrid.evaluation.ranking import SLICE
from volgrid.evaluation.regimes import regime_ratios
from volgrid.evaluation.tables import declared
from volgrid.evaluation.verdict import ranked_rows
from volgrid.report.answer import Advice
from volgrid.report.captions import scenario_title
from volgrid.report.findings import Findings, select
from volgrid.report.page.problems import problems_by_asset, problems_by_cause
from volgrid.report.risk_verdict import recommended_backtests

BACKTEST_RESULTS = (*SLICE, "model", "level", "n", "violations", "violation_rate", "var_result", "es_result")


def page_tables(
    findings: Findings, assets: list[str], estimators: list[str], advices: list[Advice]
) -> dict[str, pd.DataFrame]:
    tables = {name: findings.tables[name] for name in findings.tables if declared(name).page != "never"}
    estimators_by_group = {group: findings.labels(findings.estimators_in(group)) for group in findings.boards}
    winners = tables["regime_winners"].assign(dates=tables["regime_winners"]["regime"].map(regime_dates(findings)))
    winners["group"] = winners["group"].map(estimators_by_group)
    tables |= _portfolio_tables(findings)
    return tables | {
        "overview": _overview(findings, assets, estimators, advices),
        "outlook": _outlook(findings),
        "problems": problems_by_cause(findings),
        "own_problems": problems_by_asset(findings),
        "backtests": recommended_backtests(findings).filter([*BACKTEST_RESULTS, "correlation"]),
        "groups": pd.DataFrame(_groups(findings, advices)),
        "span": pd.DataFrame(columns=["model", "loss_ratio", "wins", "n", "first", "last"]),
        "leaderboard": tables["leaderboard"].assign(group=tables["leaderboard"]["group"].map(estimators_by_group)),
        "audit": _audit(findings),
        "failures": _failures(findings),
        "files": _files(findings),
        "regime_ratios": pd.concat(_regime_ratios(findings)),
        "regime_winners": winners[["regime", "dates", *winners.columns.drop(["regime", "dates"])]],
    }


def regime_dates(findings: Findings) -> dict[str, str]:
    """A regime without a start or an end runs as far as the forecasts do."""
    dates = {"calm": "when not turbulent", "turbulent": "after a volatile spell"}
    for regime in findings.scoring.regimes:
        start = regime.start and show_time(pd.Timestamp(regime.start))
        end = regime.end and show_time(pd.Timestamp(regime.end)).removesuffix(" 23:59")
        dates[regime.name] = f"{start or 'first forecast'} to {end or 'last forecast'}"
    return dates


def _outlook(findings: Findings) -> pd.DataFrame:
    """Without prices there is no VaR, so the rows of the levels would only repeat each other."""
    outlook = findings.tables["outlook"]
    if "risk" in findings.tables or outlook["var"].notna().any():
        return outlook
    return outlook.drop_duplicates([*SLICE, "model"]).assign(level=float("nan"))


def _overview(findings: Findings, assets: list[str], estimators: list[str], advices: list[Advice]) -> pd.DataFrame:
    """The recommended forecast at the lowest level. An asset that has none still has its rows, which say why."""
    quoted = findings.quoted.sort_values("level", kind="stable").drop_duplicates(SLICE)
    horizons = sorted({*findings.horizons, *quoted["horizon"]})
    table = pd.MultiIndex.from_product([assets, estimators, horizons], names=SLICE).to_frame(index=False)
    forecast = ["model", "origin", "volatility", "low", "high", "level", "var", "es", "warnings", "percentile"]
    forecast += quoted.columns.intersection(["capital", "var_money", "es_money", "currency"]).tolist()
    table = table.merge(quoted[[*SLICE, *forecast]], how="left")
    table = table.merge(findings.tables["losses"][[*SLICE, "model", "loss_ratio"]], how="left")
    table = table.merge(findings.tables["winners"][[*SLICE, "best"]], how="left")
    table = table.merge(recommended_backtests(findings)[list(BACKTEST_RESULTS)], how="left")
    reasons = findings.tables["failures"].groupby(["asset", "estimator"])["reason"].first().to_dict()
    keys = list(table[SLICE].itertuples(index=False, name=None))
    lacking = [f"No forecast: {reasons[key[:2]]}" if key[:2] in reasons else "No forecast." for key in keys]
    warnings = table["warnings"].where(table["model"].notna(), pd.Series(lacking))
    comparisons = {
        (advice.estimator, advice.horizon, advice.model): _comparison(findings, advice) for advice in advices
    }
    comparison = [comparisons.get(key) for key in table[[*SLICE[1:], "model"]].itertuples(index=False, name=None)]
    groups = pd.Series(findings.asset_groups, dtype=object).explode()
    group = table["asset"].map(pd.Series(groups.index, groups.to_numpy(), dtype="str").groupby(level=0).agg(", ".join))
    notices = findings.tables["notices"]
    is_old = table["asset"].isin(notices["asset"][notices["kind"] == "stopped"])
    return table.assign(warnings=warnings, comparison=comparison, group=group, is_old=is_old, is_current=~is_old)


def _comparison(findings: Findings, advice: Advice) -> str:
    """How the recommended model stands against the benchmark, in a sentence."""
    if advice.model == findings.benchmark or advice.ratio is None:
        start = "This is the benchmark. " if advice.model == findings.benchmark else ""
        return f"{start}It is recommended because {advice.standing.clause}."
    scope = "Over all assets, its" if len(findings.assets) > 1 else "Its"
    benchmark = findings.benchmark_label
    return f"{scope} error is {advice.ratio:.3f} times that of the benchmark, {benchmark}: {advice.versus_benchmark}."


def _groups(findings: Findings, advices: list[Advice]) -> Iterator[dict[str, object]]:
    """The recommended model against the benchmark or, if it is the benchmark, against its best rival."""
    for advice in advices:
        keys = {"estimator": advice.estimator, "horizon": advice.horizon}
        board = select(findings.tables["rankings"], **keys)
        rivals = [model for model in dict.fromkeys([findings.benchmark, *board["model"]]) if model != advice.model]
        if len(findings.assets) < 2 or not rivals or advice.model not in set(board["model"]):
            continue
        rows = ranked_rows(select(findings.tables["losses"], **keys), board)
        losses = rows.pivot(index="asset", columns="model", values="loss_ratio")
        ratios = (losses[advice.model] / losses[rivals[0]]).dropna()
        for group, assets in [("All assets", ratios.index), *findings.asset_groups.items()]:
            if len(own := ratios[ratios.index.isin(assets)]):
                yield keys | {
                    "group": group,
                    "model": advice.model,
                    "against": rivals[0],
                    "loss_ratio": np.exp(np.log(own).mean()),
                    "wins": f"{(own < 1).sum():,} of {len(own):,}",
                    "best_asset": own.idxmin(),
                    "lowest_ratio": own.min(),
                    "worst_asset": own.idxmax(),
                    "highest_ratio": own.max(),
                }


def _audit(findings: Findings) -> pd.DataFrame:
    """With what stopped each asset that could not be read."""
    audit, notices = findings.tables["audit"], findings.tables["notices"]
    stops = notices[~notices["asset"].isin([*audit["asset"], *findings.portfolios])]
    rules = (stops["text"] + ". " + stops["advice"]).where(stops["advice"] != "", stops["text"])
    stopped = pd.DataFrame({"asset": stops["asset"], "check": stops["kind"], "examples": stops["dates"], "rule": rules})
    return pd.concat([audit.query("count > 0"), stopped], ignore_index=True)


def _portfolio_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    """The recommended model's forecast of each portfolio, and its positions' parts of that at the lowest level."""
    if "contributions" not in findings.tables or findings.tables["contributions"].empty:
        return {}
    quoted = findings.quoted.dropna(subset="correlation").rename(columns={"asset": "portfolio"})
    keys = quoted.loc[quoted["level"] == quoted["level"].min(), ["portfolio", "estimator", "horizon", "model", "level"]]
    parts = findings.tables["contributions"].merge(keys)
    parts = parts.sort_values(["var", "volatility"], key=abs, ascending=False, kind="stable")
    stress, stress_parts = findings.tables["stress"], findings.tables["stress_parts"]
    titles = {
        name: scenario_title(name, kind, findings.period)
        for name, kind in zip(stress["scenario"], stress["kind"], strict=True)
    }
    replays = (
        "The move from the close of "
        + stress["start"].map(show_time)
        + " to that of "
        + stress["end"].map(show_time)
        + ". "
    )
    description = (replays.where(stress["start"].notna(), "") + stress["note"]).str.strip()
    return {
        "portfolio_outlook": quoted,
        "contributions": parts,
        "stress": stress.assign(scenario=stress["scenario"].map(titles), description=description).drop(columns="note"),
        "stress_parts": stress_parts.assign(scenario=stress_parts["scenario"].map(titles)),
    }


def _failures(findings: Findings) -> pd.DataFrame:
    by_reason = findings.tables["failures"].groupby(["asset", "reason"], sort=False)
    rows = [
        (asset, *(", ".join(map(findings.label, own[axis].unique())) for axis in ("estimator", "model")), reason)
        for (asset, reason), own in by_reason
    ]
    return pd.DataFrame(rows, columns=["asset", "estimators", "models", "reason"])


def _files(findings: Findings) -> pd.DataFrame:
    rows = [(name, *file) for name, facts in findings.assets.items() for file in facts.files.items()]
    return pd.DataFrame(rows, columns=["asset", "file", "sha256"])


def _regime_ratios(findings: Findings) -> Iterator[pd.DataFrame]:
    """Over the assets and models of each ranking."""
    for (estimator, horizon), board in findings.tables["rankings"].groupby(["estimator", "horizon"], sort=False):
        rows = ranked_rows(select(findings.tables["regimes"], estimator=estimator, horizon=horizon), board)
        ratios = regime_ratios(rows, findings.benchmark).rename_axis(index="model", columns="regime")
        long = ratios.melt(ignore_index=False, value_name="loss_ratio").reset_index()
        yield long.assign(estimator=estimator, horizon=horizon)
