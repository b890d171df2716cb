"""The tables of one asset or book, and a study's tables from all of those."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product

import pandas as pd

from volgrid.core.errors import TOO_SHORT, Notice
from volgrid.core.times import show_time
from volgrid.core.wording import first_lines, listing
from volgrid.data.facts import AssetFacts
from volgrid.data.rules import MOST_DATES
from volgrid.evaluation.columns import (
    Columns,
    Tables,
    all_labelled,
    from_rows,
    from_tuples,
    gathered,
    labelled,
    stacked,
)
from volgrid.evaluation.descriptive import describe
from volgrid.evaluation.risk_history import RiskHistory, parted
from volgrid.evaluation.scored_series import ScoredSeries
from volgrid.evaluation.slices import CellKey
from volgrid.evaluation.study_tables import StudyScores, estimator_groups
from volgrid.evaluation.tables import TOPICS, Topic, add_study_tables, declared, in_declared_order, tables_of_series
from volgrid.evaluation.target_losses import TargetLosses
from volgrid.evaluation.verdict import Verdict, verdicts
from volgrid.portfolio.tables.constituents import KeptByCell, keep, periods_to_keep
from volgrid.portfolio.tables.portfolio_tables import portfolio_tables
from volgrid.report.findings import Findings
from volgrid.run.loading import Dataset
from volgrid.run.outlook_rows import asset_rows, outlook_tables
from volgrid.run.study_run import OutlookHistories, Run
from volgrid.study.definition import Study

FAILURE_COLUMNS = ("asset", "estimator", "model", "reason")


@dataclass(frozen=True)
class Scores:
    """Of one asset or book. Each `reason` in its table `failures` is a Notice.

    Without a backtest, an asset also has what is `kept` of it for the books, which then need not load it again.
    """

    tables: dict[str, Columns]
    cells: dict[CellKey, Columns] = field(default_factory=dict)
    histories: list[RiskHistory] = field(default_factory=list)
    kept: KeptByCell = field(default_factory=dict)


def kept_of(scores: Iterable[Scores]) -> KeptByCell:
    return {cell: kept for own in scores for cell, kept in own.kept.items()}


def score(
    run: Run, name: str, backtest: bool, known: KeptByCell | None = None, topics: Collection[Topic] = TOPICS
) -> Scores:
    """The outlook of an asset or a book, and with `backtest` everything else. An asset's may be some `topics` only."""
    if name in run.data.portfolios:
        own_tables, own_histories = parted(portfolio_tables(run, run.data.portfolios[name], backtest, known))
        return Scores(own_tables, histories=own_histories)
    study, facts, settings = run.study, run.data.assets[name], run.study.settings
    with_losses, with_risk = "losses" in topics, "risk" in topics
    tables = list(_data_tables(run, facts)) if backtest and with_losses else []
    failures: list[tuple[str, Columns]] = []
    cells: dict[CellKey, Columns] = {}
    histories: list[RiskHistory] = []
    kept: KeptByCell = {}
    for estimator in study.estimators:
        if estimator in facts.faults:
            failures.append(_failures(estimator, dict.fromkeys(study.models, facts.faults[estimator])))
            continue
        forecasts = run.forecasts(name, estimator)
        current = run.current(forecasts) if with_risk else OutlookHistories({}, {})
        for model, track in current.histories.items():
            tables += asset_rows(study, forecasts, model, track, settings.outlook_horizons)
        failures.append(_failures(estimator, forecasts.untested if backtest else current.failed))
        if not backtest and any(name in book.needed for book in run.data.portfolios.values()):
            kept |= keep(forecasts, current, periods_to_keep(study, []))
        if backtest and forecasts.by_model:
            variants = {v: run.forecasts(name, estimator, v) for v in settings.variants if with_losses}
            reduced = run.reduced(forecasts) if with_losses else {}
            own = ScoredSeries(forecasts, study.models, current.histories, variants, reduced)
            failures += [_failures(estimator, own.unscored), *_variant_failures(own)]
            tables += all_labelled(tables_of_series(own, topics), estimator=estimator) if own.scored else ()
            cells |= own.finished_cells() if with_losses else {}
            histories += own.decisions[1] if own.scored and with_risk else ()
    tables += failures if with_losses else ()
    return Scores(gathered(all_labelled(tables, asset=name)), cells, histories, kept)


def _data_tables(run: Run, facts: AssetFacts) -> Tables:
    yield "audit", from_tuples(facts.audit, ["check", "count", "examples", "rule"])
    if facts.has_prices and facts.periods >= run.study.settings.min_train:
        returns = run.data.returns(facts.name).dropna().to_numpy()
        yield "descriptive", from_rows([{"estimator": "", "series": "return", **describe(returns)}])


def _failures(estimator: str, failed: Mapping[str, Notice]) -> tuple[str, Columns]:
    return "failures", labelled({"model": list(failed), "reason": list(failed.values())}, estimator=estimator)


def _variant_failures(own: ScoredSeries) -> Tables:
    for variant, forecasts in own.variants.items():
        failed = {m: replace(why, text=f"variant {variant.name}: {why.text}") for m, why in forecasts.failed.items()}
        yield _failures(forecasts.estimator_name, {model: why for model, why in failed.items() if model in own.scored})


def aggregate(
    study: Study, data: Dataset, scores: Iterable[Scores], earlier: Mapping[tuple[str, int], Verdict] | None = None
) -> dict[str, pd.DataFrame]:
    """Every table that the scores allow. If they hold no losses, the `earlier` verdicts choose the models."""
    pieces: dict[str, list[Columns]] = {"outlook": [], "failures": []}
    target_losses = TargetLosses()
    for own in scores:
        target_losses.add(own.tables)
        for name, columns in own.tables.items():
            if not declared(name).is_long:
                pieces.setdefault(name, []).append(columns)
    rows = pieces.pop("outlook")
    failed = pd.DataFrame(stacked([from_rows([], FAILURE_COLUMNS), *pieces.pop("failures")]))
    tables = {name: pd.DataFrame(stacked(parts)) for name, parts in pieces.items()}
    held = set(tables["contributions"]["asset"]) if "contributions" in tables else set()
    # A book borrows what its young assets lack, so they have not failed. Their notices still say what they lack.
    is_waiting = failed["asset"].isin(held) & (failed["reason"].map(lambda notice: notice.kind) == TOO_SHORT)
    tables |= {"failures": failures_table(study, data, failed[~is_waiting]), "assets": _assets_table(data.assets)}
    if "losses" in tables:
        _add_study_tables(study, tables, target_losses)
        earlier = verdicts(tables["rankings"])
    tables |= outlook_tables(study, data, rows, earlier or {})
    tables["notices"] = _notices_table(data, failed, tables["warnings"])
    names = [name for name in in_declared_order(tables) if declared(name).files or name in ("warnings", "untraded")]
    return {name: tables[name] for name in names}


def regime_tables(study: Study, leaderboard: pd.DataFrame, scores: Iterable[Scores]) -> dict[str, pd.DataFrame]:
    """The tables that `conclude` leaves out if its scores lack the topic `regimes`, from scores that have it."""
    pieces = [own.tables["regimes"] for own in scores if "regimes" in own.tables]
    tables = {"regimes": pd.DataFrame(stacked(pieces)), "leaderboard": leaderboard}
    _add_study_tables(study, tables, TargetLosses())
    return {name: table for name, table in tables.items() if declared(name).topic == "regimes"}


def _add_study_tables(study: Study, tables: dict[str, pd.DataFrame], target_losses: TargetLosses) -> None:
    windows, settings = {name: estimator.window for name, estimator in study.estimators.items()}, study.settings
    add_study_tables(StudyScores(tables, target_losses, windows, study.models, settings, settings.window_spec))


def failures_table(study: Study, data: Dataset, failed: pd.DataFrame) -> pd.DataFrame:
    """The refused assets, then the rows of `failed`, with their reasons as text. A book's cash is no failure."""
    cells, cash = (
        list(product(study.estimators, study.models)),
        {n for book in data.portfolios.values() for n in book.cash},
    )
    rows = [(name, *cell, own.reason) for name, own in data.refused.items() if name not in cash for cell in cells]
    rows += [(name, *cell, str(reason)) for name, reason in data.unread_portfolios.items() for cell in cells]
    rows += [(asset, estimator, model, str(reason)) for asset, estimator, model, reason in failed.to_numpy()]
    return pd.DataFrame(rows, columns=FAILURE_COLUMNS, dtype="str")


def failure_lines(failures: pd.DataFrame) -> list[str]:
    """One line for each reason, with the assets, estimators and models that it costs."""
    lines = []
    for reason, rows in failures.groupby("reason", sort=False):
        assets, estimators, models = (listing(rows[name].unique()) for name in ("asset", "estimator", "model"))
        lines.append(f"{assets} ({models}; {estimators}): {reason}")
    return first_lines(lines, "reasons")


def _notices_table(data: Dataset, failed: pd.DataFrame, warnings: pd.DataFrame) -> pd.DataFrame:
    """The stops and failures, then the outlook's warnings, then whatever the data check found."""
    found = [(name, notice) for name, refused in data.refused.items() for notice in refused.notices]
    found += data.unread_portfolios.items()
    for (asset, notice), rows in failed.groupby(["asset", "reason"], sort=False):
        models, estimators = (", ".join(rows[axis].unique()) for axis in ("model", "estimator"))
        found.append((asset, replace(notice, text=f"{models} on {estimators}: {notice.text}")))
    found += dict.fromkeys(zip(warnings["asset"], warnings["notice"], strict=True))
    found += [(name, notice) for name, facts in data.assets.items() for notice in facts.notices]
    rows = [(a, n.kind, "; ".join(map(show_time, n.dates[-MOST_DATES:])), n.text, n.advice) for a, n in found]
    return pd.DataFrame(rows, columns=["asset", "kind", "dates", "text", "advice"], dtype="str")


def _assets_table(assets: Mapping[str, AssetFacts]) -> pd.DataFrame:
    rows = [
        (f.name, f.symbol, f.market or "", f.periods, f.first, f.last, f.test_start, f.periods_per_year, f.data_hash)
        for f in assets.values()
    ]
    names = ["asset", "symbol", "market", "periods", "first", "last", "test_start", "periods_per_year", "data_hash"]
    return pd.DataFrame(rows, columns=names).assign(events=[" ".join(f.calendars) for f in assets.values()])


def findings_of(
    study: Study, data: Dataset, tables: Mapping[str, pd.DataFrame], scores_of: Callable[[str, Topic], Scores]
) -> Findings:
    """`scores_of` gives an asset's or a book's scores, with at least the tables of that topic."""

    def per_target(asset: str, name: str) -> pd.DataFrame | None:
        is_known = asset in data.assets or asset in data.portfolios
        columns = scores_of(asset, declared(name).topic).tables.get(name) if is_known else None
        return None if columns is None else pd.DataFrame(columns)

    scored, ranked, finished = (set(tables["losses"][axis]) for axis in ("asset", "estimator", "model"))
    return Findings(
        name=study.settings.name,
        scoring=study.settings,
        display=study.settings,
        assets={name: facts for name, facts in data.assets.items() if name in scored},
        groups=estimator_groups({name: own.window for name, own in study.estimators.items() if name in ranked}),
        estimators=study.estimators,
        window_spec=study.settings.window_spec,
        models={name: spec for name, spec in study.models.items() if name in finished},
        portfolios=list(study.portfolios),
        tables=tables,
        per_target=per_target,
    )
