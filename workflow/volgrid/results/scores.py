"""Scores one asset or portfolio at a time, and aggregates those scores into the tables of a whole study.

The workflow's jobs, `volgrid update` and the Python functions all call `score` and then `aggregate`, so they give the
same numbers. `evaluation/tables.py` declares the tables. The outlook is the table of forecasts from the last period,
and a `Notice` is a typed message about a failure, a repair or a warning.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product

import pandas as pd

from volgrid.core.errors import TOO_SHORT, Notice
from volgrid.core.times import show_time
from volgrid.core.wording import join_names, truncate_lines
from volgrid.data.facts import AssetFacts
from volgrid.data.rules import MAX_NOTICE_DATES
from volgrid.evaluation.columns import (
    Columns,
    TablePieces,
    from_rows,
    from_tuples,
    label_tables,
    stack_by_name,
    stack_pieces,
    with_labels,
)
from volgrid.evaluation.descriptive import describe
from volgrid.evaluation.risk_history import RiskHistory, split_backtest_output
from volgrid.evaluation.scored_series import ScoredSeries
from volgrid.evaluation.slices import CellKey
from volgrid.evaluation.study_scores import StudyScores
from volgrid.evaluation.study_tables import estimator_groups
from volgrid.evaluation.tables import (
    TOPICS,
    Topic,
    add_study_tables,
    declaration_of,
    in_declared_order,
    tables_of_series,
)
from volgrid.evaluation.target_losses import TargetLosses
from volgrid.evaluation.verdict import Verdict, verdicts
from volgrid.portfolio.tables.constituents import ForecastSummaries, origins_to_keep, summarise_forecasts
from volgrid.portfolio.tables.portfolio_tables import portfolio_tables
from volgrid.report.findings import Findings
from volgrid.run.dataset import Dataset
from volgrid.run.outlook_rows import asset_outlook_rows, outlook_tables
from volgrid.run.study_run import OutlookHistories, Run
from volgrid.study.definition import Study

FAILURE_COLUMNS = ("asset", "estimator", "model", "reason")


@dataclass(frozen=True)
class Scores:
    """The results of one asset or portfolio."""

    # The asset's or portfolio's rows of each table. In `failures`, each `reason` is still a Notice, not text.
    tables: dict[str, Columns]
    # An asset's out-of-sample forecasts and their outcomes, by estimator, horizon and model.
    cells: dict[CellKey, Columns] = field(default_factory=dict)
    histories: list[RiskHistory] = field(default_factory=list)
    # The asset's latest forecasts for the portfolios that hold it, so that they need not load the asset again. It is
    # filled only when there is no backtest.
    for_portfolios: ForecastSummaries = field(default_factory=dict)


def merge_constituents(all_scores: Iterable[Scores]) -> ForecastSummaries:
    """Merge what some assets' scores hold for the portfolios, for passing to `score` as its `constituents`."""
    return {key: forecasts for scores in all_scores for key, forecasts in scores.for_portfolios.items()}


def score(
    run: Run,
    name: str,
    backtest: bool,
    constituents: ForecastSummaries | None = None,
    topics: Collection[Topic] = TOPICS,
) -> Scores:
    """Compute the outlook of the asset or portfolio `name`, and with `backtest` all of its other tables too.

    For a portfolio, `constituents` may give its assets' forecasts if they are already loaded. For an asset, `topics`
    may limit the tables. A topic is the set of tables that one rule of the workflow computes. The outlook belongs to
    the topic `risk`, and the failures, the audit and `Scores.cells` to `losses`.
    """
    if name not in run.data.portfolios:
        return _score_asset(run, run.data.assets[name], backtest, topics)
    output = split_backtest_output(portfolio_tables(run, run.data.portfolios[name], backtest, constituents))
    return Scores(output.tables, histories=output.histories)


def _score_asset(run: Run, asset: AssetFacts, backtest: bool, topics: Collection[Topic]) -> Scores:
    study = run.study
    with_losses, with_risk = "losses" in topics, "risk" in topics
    scores = Scores({})
    pieces = list(_data_tables(run, asset)) if backtest and with_losses else []
    for estimator in study.estimators:
        if estimator in asset.faults:
            pieces.append(_failure_rows(estimator, dict.fromkeys(study.models, asset.faults[estimator])))
            continue
        forecasts = run.forecasts(asset.name, estimator)
        outlook = run.outlook_histories(forecasts) if with_risk else OutlookHistories({}, {})
        for model, history in outlook.histories.items():
            pieces += asset_outlook_rows(study, forecasts, model, history, study.settings.outlook_horizons)
        pieces.append(_failure_rows(estimator, forecasts.backtest_failures if backtest else outlook.failed))
        if not backtest and any(asset.name in portfolio.needed_assets for portfolio in run.data.portfolios.values()):
            scores.for_portfolios.update(summarise_forecasts(forecasts, outlook, origins_to_keep(study, [])))
        if not backtest or not forecasts.by_model:
            continue

        variants = study.settings.variants if with_losses else ()
        series = ScoredSeries(
            forecasts,
            study.models,
            outlook.histories,
            variants={variant: run.forecasts(asset.name, estimator, variant) for variant in variants},
            walks_without_input=run.reduced_walks(forecasts) if with_losses else {},
        )
        pieces += _scoring_failures(series)
        if series.scored:
            pieces += label_tables(tables_of_series(series, topics), estimator=estimator)
        if series.scored and with_risk:
            scores.histories.extend(series.risk_backtest.histories)
        if with_losses:
            scores.cells.update(series.published_cells())
    # The job of every topic meets the same failures, so only the job of `losses` reports them.
    pieces = [(name, columns) for name, columns in pieces if with_losses or name != "failures"]
    return replace(scores, tables=stack_by_name(label_tables(pieces, asset=asset.name)))


def _data_tables(run: Run, asset: AssetFacts) -> TablePieces:
    """Yield the rows that depend on no estimator: the results of the data check, and the description of the returns."""
    yield "audit", from_tuples(asset.audit, ["check", "count", "examples", "rule"])
    if asset.has_prices and asset.periods >= run.study.settings.min_train:
        returns = run.data.returns(asset.name).dropna().to_numpy()
        yield "descriptive", from_rows([{"estimator": "", "series": "return", **describe(returns)}])


def _failure_rows(estimator: str, reasons: Mapping[str, Notice]) -> tuple[str, Columns]:
    return "failures", with_labels({"model": list(reasons), "reason": list(reasons.values())}, estimator=estimator)


def _scoring_failures(series: ScoredSeries) -> TablePieces:
    """Yield the models that finished but cannot be scored, and the scored models that failed under a variant."""
    estimator = series.forecasts.estimator_name
    yield _failure_rows(estimator, series.unscored)
    for variant, forecasts in series.variants.items():
        reasons = {
            model: replace(reason, text=f"variant {variant.name}: {reason.text}")
            for model, reason in forecasts.failed.items()
            if model in series.scored
        }
        yield _failure_rows(estimator, reasons)


def aggregate(
    study: Study,
    data: Dataset,
    all_scores: Iterable[Scores],
    earlier_verdicts: Mapping[tuple[str, int], Verdict] | None = None,
) -> dict[str, pd.DataFrame]:
    """Stack the scores of all assets and portfolios, and compute every table of the whole study that they allow.

    The result has the published tables, and also `warnings` and `untraded`, which the commands print. The rankings
    choose the outlook's recommended models. If the scores hold no losses, as in `volgrid update`, the conclusions
    of the earlier rankings, `earlier_verdicts` by estimator and horizon, choose them instead.
    """
    pieces: dict[str, list[Columns]] = {"outlook": [], "failures": [from_rows([], FAILURE_COLUMNS)]}
    target_losses = TargetLosses()
    for scores in all_scores:
        target_losses.add(scores.tables)
        for name, columns in scores.tables.items():
            if not declaration_of(name).is_long:
                pieces.setdefault(name, []).append(columns)
    outlook_pieces = pieces.pop("outlook")
    tables = {name: pd.DataFrame(stack_pieces(parts)) for name, parts in pieces.items()}

    # A portfolio backfills a newly listed holding from similar assets, so its short history is a notice, not a failure.
    failed = tables["failures"]
    portfolio_assets = set(tables["contributions"]["asset"]) if "contributions" in tables else set()
    is_backfilled = failed["asset"].isin(portfolio_assets) & (
        failed["reason"].map(lambda notice: notice.kind) == TOO_SHORT
    )
    tables |= {"failures": failures_table(study, data, failed[~is_backfilled]), "assets": _assets_table(data)}
    if "losses" in tables:
        _add_study_tables(study, tables, target_losses)
    current_verdicts = verdicts(tables["rankings"]) if "rankings" in tables else earlier_verdicts
    tables |= outlook_tables(study, data, outlook_pieces, current_verdicts or {})
    tables["notices"] = _notices_table(data, failed, tables["warnings"])
    return {
        name: tables[name]
        for name in in_declared_order(tables)
        if declaration_of(name).files or name in ("warnings", "untraded")
    }


def regime_tables(study: Study, leaderboard: pd.DataFrame, all_scores: Iterable[Scores]) -> dict[str, pd.DataFrame]:
    """Compute only the tables of the topic `regimes`, which the workflow does in a rule after the rankings."""
    pieces = [scores.tables["regimes"] for scores in all_scores if "regimes" in scores.tables]
    tables = {"regimes": pd.DataFrame(stack_pieces(pieces)), "leaderboard": leaderboard}
    _add_study_tables(study, tables, TargetLosses())
    return {name: table for name, table in tables.items() if declaration_of(name).topic == "regimes"}


def _add_study_tables(study: Study, tables: dict[str, pd.DataFrame], target_losses: TargetLosses) -> None:
    windows = {name: estimator.window for name, estimator in study.estimators.items()}
    add_study_tables(
        StudyScores(tables, target_losses, windows, study.models, study.settings, study.settings.window_spec)
    )


def failures_table(study: Study, data: Dataset, failed: pd.DataFrame) -> pd.DataFrame:
    """Build the table `failures`, with its reasons as text.

    An asset or a portfolio that could not be read has a row for every estimator and model, unless the asset is a
    portfolio's cash. The rows of `failed`, which has the `FAILURE_COLUMNS`, follow.
    """
    cash = {name for portfolio in data.portfolios.values() for name in portfolio.cash_assets}
    unread = [(name, refused.reason) for name, refused in data.refused.items() if name not in cash]
    unread += [(name, str(reason)) for name, reason in data.unread_portfolios.items()]
    rows = [
        (name, estimator, model, reason)
        for (name, reason), estimator, model in product(unread, study.estimators, study.models)
    ]
    rows += [(asset, estimator, model, str(reason)) for asset, estimator, model, reason in failed.to_numpy()]
    return pd.DataFrame(rows, columns=FAILURE_COLUMNS, dtype="str")


def failure_lines(failures: pd.DataFrame) -> list[str]:
    """Summarise the table `failures` in one line for each reason, with the assets, models and estimators affected."""
    lines = []
    for reason, rows in failures.groupby("reason", sort=False):
        assets, estimators, models = (join_names(rows[name].unique()) for name in ("asset", "estimator", "model"))
        lines.append(f"{assets} ({models}; {estimators}): {reason}")
    return truncate_lines(lines, "reasons")


def _notices_table(data: Dataset, failed: pd.DataFrame, warnings: pd.DataFrame) -> pd.DataFrame:
    """List the unread assets and portfolios, the failed models, the outlook's warnings and the data check's notices."""
    notices = [(name, notice) for name, refused in data.refused.items() for notice in refused.notices]
    notices += data.unread_portfolios.items()
    for (asset, notice), failures in failed.groupby(["asset", "reason"], sort=False):
        models, estimators = (", ".join(failures[name].unique()) for name in ("model", "estimator"))
        notices.append((asset, replace(notice, text=f"{models} on {estimators}: {notice.text}")))
    # Many rows of the outlook carry the same warning, which is listed once.
    notices += dict.fromkeys(zip(warnings["asset"], warnings["notice"], strict=True))
    notices += [(name, notice) for name, asset in data.assets.items() for notice in asset.notices]
    rows = [
        (name, notice.kind, "; ".join(map(show_time, notice.dates[-MAX_NOTICE_DATES:])), notice.text, notice.advice)
        for name, notice in notices
    ]
    return pd.DataFrame(rows, columns=["asset", "kind", "dates", "text", "advice"], dtype="str")


def _assets_table(data: Dataset) -> pd.DataFrame:
    rows = [
        (
            *(asset.name, asset.symbol, asset.market or "", asset.periods, asset.first, asset.last),
            *(asset.test_start, asset.periods_per_year, asset.data_hash),
        )
        for asset in data.assets.values()
    ]
    names = ["asset", "symbol", "market", "periods", "first", "last", "test_start", "periods_per_year", "data_hash"]
    return pd.DataFrame(rows, columns=names).assign(
        events=[" ".join(asset.event_calendars) for asset in data.assets.values()]
    )


def build_findings(
    study: Study, data: Dataset, tables: Mapping[str, pd.DataFrame], scores_of: Callable[[str, Topic], Scores]
) -> Findings:
    """Collect what the figures, the paper and the report need, limited to the assets and models that were scored.

    `scores_of` returns an asset's or a portfolio's scores, with at least the tables of the given topic. It is called
    only when one of the long tables, which are never stacked, is needed.
    """

    def load_long_table(asset: str, name: str) -> pd.DataFrame | None:
        is_known = asset in data.assets or asset in data.portfolios
        columns = scores_of(asset, declaration_of(name).topic).tables.get(name) if is_known else None
        return None if columns is None else pd.DataFrame(columns)

    scored = {column: set(tables["losses"][column]) for column in ("asset", "estimator", "model")}
    return Findings(
        name=study.settings.name,
        scoring=study.settings,
        display=study.settings,
        assets={name: asset for name, asset in data.assets.items() if name in scored["asset"]},
        group_by_estimator=estimator_groups(
            {name: estimator.window for name, estimator in study.estimators.items() if name in scored["estimator"]}
        ),
        estimators=study.estimators,
        window_spec=study.settings.window_spec,
        models={name: spec for name, spec in study.models.items() if name in scored["model"]},
        portfolios=list(study.portfolios),
        tables=tables,
        load_long_table=load_long_table,
    )
