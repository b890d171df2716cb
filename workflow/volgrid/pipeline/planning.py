"""List a study's jobs, and give each the key of its output."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from volgrid.core.files import digest
from volgrid.engine.model_spec import ModelSpec
from volgrid.evaluation.tables import TOPICS, UNUSED_SETTINGS, Topic
from volgrid.models.panel import IndependentRefits
from volgrid.monitoring.ledger.issues import ledger_files
from volgrid.pipeline.asset_jobs import facts_digest
from volgrid.pipeline.digests import loss_digests, model_digest, model_source_digest, rule_digest, runtime_of
from volgrid.pipeline.outputs import is_sound
from volgrid.pipeline.ownership import owner_of
from volgrid.pipeline.plan import Job, Needs, Plan
from volgrid.pipeline.shards import (
    fit_needs,
    score_needs,
    shard_count,
    shards,
    study_needs,
    training_needs,
    walk_seconds,
)
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.pipeline.walk_cache import walk_folder, walk_recipe
from volgrid.portfolio.holdings.construction import Portfolio
from volgrid.results.provenance import provenance_files, report_provenance
from volgrid.run.walks import Task, tasks_of
from volgrid.study.display import Display

TOPIC_RULES: dict[Topic, str] = {
    "losses": "compute_losses",
    "tests": "test_differences",
    "regimes": "compare_regimes",
    "risk": "backtest_risk",
}
# The keys of a study file that list its axes. Jobs depend on what these stand for, and not on how they are written.
ENTRIES = {"assets", "predictors", "events", "models", "portfolios"}


def plan_study(stored: StoredStudy, last: Plan | None) -> Plan:
    """A job whose output cannot be used again gets a new key, as do all that follow from it. Nothing is deleted."""
    planner, study, data = _Planner(stored, last), stored.study, stored.data
    tasks: dict[tuple[ModelSpec, str], list[Task]] = {}
    for task in (task for asset in data.assets for task in tasks_of(study, data, asset)):
        tasks.setdefault((task.leaf, task.estimator), []).append(task)
    for same_model in tasks.values():
        planner.add_forecasts(same_model)
    for topic in TOPICS:
        planner.add_topic(topic)
    for book in data.portfolios.values():
        planner.add_portfolio(book)
    planner.add_table_files()
    return Plan(
        study_name=study.settings.name,
        study_file=str(stored.file),
        owner=owner_of(stored),
        jobs=planner.jobs,
        records=provenance_files(study, data),
        frames=[str(stored.frames / key) for key in data.digests],
        saved_walks=planner.saved_walks,
    )


class _Planner:
    def __init__(self, stored: StoredStudy, last: Plan | None) -> None:
        self._last_keys = {job.digest: job.key for job in last.jobs.values()} if last else {}
        self.stored, self.study, self.data = stored, stored.study, stored.data
        self.jobs: dict[str, Job] = {}
        self.saved_walks: dict[str, list[str]] = {}
        self._forecasts: list[tuple[Job, set[str]]] = []
        self._facts_digest = cache(lambda asset: facts_digest(self.data.assets[asset]))

    def add(
        self, rule: str, place: str, basis: object, needs: Needs, inputs: Mapping[str, Iterable[Job]], **params: Any
    ) -> Job:
        """`place` is the output's path below the store, up to its key. The key covers `basis`, inputs and params."""
        upstream = {name: list(jobs) for name, jobs in inputs.items()}
        content = digest(rule, place, basis, params, [job.key for jobs in upstream.values() for job in jobs])
        stem, key = f"{self.stored.root}/store/{place}", self._last_keys.get(content, content)
        while Path(stem + key).exists() and not is_sound(Path(stem + key), self.stored.file):
            key = digest(key)
        folders = {name: [job.output for job in jobs] for name, jobs in upstream.items()}
        self.jobs[key] = Job(rule, content, key, stem + key, needs, folders, params)
        return self.jobs[key]

    def add_forecasts(self, tasks: Sequence[Task]) -> None:
        """Of one model and estimator."""
        leaf, estimator = tasks[0].leaf, tasks[0].estimator
        model, runtime, source = leaf.model, runtime_of(leaf), model_source_digest(leaf)
        place, members = f"{self.study.walk_names[leaf]}/{estimator}/", self.data.panel(estimator)
        series = {name: facts.series[estimator] for name, facts in members.items()}
        recipe = walk_recipe(self.stored, leaf, estimator, source)
        is_trained_apart = isinstance(model, IndependentRefits)
        holds_all = leaf.is_panel and not is_trained_apart
        self._note_saved_walks(tasks, recipe, holds_all)
        by_asset: dict[str, list[Task]] = {}
        for task in tasks:
            by_asset.setdefault(task.asset, []).append(task)

        def recipe_of(assets: Collection[str], read: Collection[str]) -> list[object]:
            asked = [repr((task.asset, task.window_spec)) for name in assets for task in by_asset[name]]
            markets = [members[name].closing_group for name in read if leaf.is_panel]
            return [recipe, model_digest(leaf), asked, {name: series[name].digest for name in read}, markets]

        training = []
        if is_trained_apart:
            needs, whole = training_needs([facts.periods for facts in series.values()]), recipe_of(by_asset, members)
            training = [self.add("train_panel", f"forecasts/training/{place}", whole, needs, {}, source=source)]
        seconds = {name: sum(walk_seconds(t, model, series[name].periods) for t in by_asset[name]) for name in by_asset}
        forecasts = []
        for shard, assets in shards(
            list(by_asset), 1 if holds_all else shard_count(sum(seconds.values()), runtime)
        ).items():
            read = list(members) if holds_all else assets
            work, periods = sum(seconds[name] for name in assets), [series[name].periods for name in read]
            job = self.add(
                f"fit_{runtime}",
                f"forecasts/{runtime}/{place}{shard}.",
                recipe_of(assets, read),
                fit_needs(self.study, runtime, work, periods, holds_all),
                {"training": training},
                assets=assets,
                source=source,
            )
            forecasts.append(job)
            self._forecasts.append((job, set(assets)))
        # Where all assets have the same times, none is younger than another.
        if training and len({facts.times_digest for facts in series.values()}) > 1:
            inputs, needs = {"training": training, "forecasts": forecasts}, training[0].needs._replace(seconds=1)
            job = self.add("lend_history", f"forecasts/borrowed/{place}", [], needs, inputs, source=source)
            self._forecasts.append((job, set(by_asset)))

    def _note_saved_walks(self, tasks: Sequence[Task], recipe: str, holds_all: bool) -> None:
        """What a panel model makes of all assets is saved under no asset's name."""
        for window_spec in dict.fromkeys(task.window_spec for task in tasks):
            assets = [] if holds_all else [task.asset for task in tasks if task.window_spec == window_spec]
            folder = walk_folder(self.stored, recipe, window_spec)
            self.saved_walks.setdefault(folder.name, [""]).extend(assets)

    def add_topic(self, topic: Topic) -> None:
        rule, periods = TOPIC_RULES[topic], {name: facts.periods for name, facts in self.data.assets.items()}
        count = shard_count(score_needs(self.study, list(periods.values()), topic).seconds)
        recipe = self._scoring_recipe(rule, UNUSED_SETTINGS[topic])
        for shard, assets in shards(list(periods), count).items():
            needs, facts = score_needs(self.study, [periods[a] for a in assets], topic), map(self._facts_digest, assets)
            inputs = {"forecasts": self._forecasts_of(assets)}
            self.add(rule, f"{topic}/{shard}.", list(facts), needs, inputs, assets=assets, recipe=recipe)

    def add_portfolio(self, book: Portfolio) -> None:
        rule, assets = "backtest_portfolio", [asset for asset in book.needed if asset in self.data.assets]
        refused = [self.data.refused[name].reason for name in book.needed if name in self.data.refused]
        facts = list(map(self._facts_digest, assets))
        recipe = [self._scoring_recipe(rule, UNUSED_SETTINGS["risk"]), facts, refused, book.digest]
        needs = score_needs(self.study, [self.data.assets[name].periods for name in assets], None)
        self.add(rule, f"portfolios/{book.name}.", recipe, needs, {"forecasts": self._forecasts_of(assets)})

    def add_table_files(self) -> None:
        study, data = self.study, self.data
        cells = len(data.assets) * len(study.estimators) * len(study.settings.horizons) * len(study.models)

        def add(rule: str, folder: str, recipe: object, **inputs: list[Job]) -> list[Job]:
            return [self.add(rule, f"{folder}/", [rule_digest(rule), recipe], study_needs(rule, cells), inputs)]

        losses, tests, regimes, risk = (self._of_rule(rule) for rule in TOPIC_RULES.values())
        portfolios, ledger = self._of_rule("backtest_portfolio"), [path.name for path in ledger_files(self.stored.root)]
        stopped = repr(
            [[refused.notices for refused in data.refused.values()], data.failed_downloads, data.unread_portfolios]
        )
        rankings = add(
            "rank_models",
            "rankings",
            [[*data.assets, *data.refused], stopped, ledger],
            losses=losses,
            tests=tests,
            risk=risk,
            portfolios=portfolios,
            forecasts=self._forecasts_of(data.assets) if ledger else [],
        )
        tables = rankings + add("tabulate_regimes", "regime_tables", [], regimes=regimes, rankings=rankings)
        shown = {"tables": tables, "scores": losses + risk + portfolios}
        figures = add("draw_figures", "figures", study.settings.model_dump(mode="json", exclude=ENTRIES), **shown)
        add("write_paper", "paper", [], **shown, figures=figures)
        files = [facts.files for facts in data.assets.values()]
        add("write_report", "report", [asdict(report_provenance(study)), files], **shown, figures=figures)

    def _scoring_recipe(self, rule: str, unused: set[str]) -> str:
        study, left_out = self.study, {"name", *ENTRIES, *Display.model_fields, *unused}
        settings = study.settings.model_dump(mode="json", exclude=left_out)
        if study.loss_file and "loss" in settings:
            settings["loss"] = [study.settings.loss_name, loss_digests(study)]
        return digest(rule, rule_digest(rule), settings, repr(study.models))

    def _forecasts_of(self, assets: Iterable[str]) -> list[Job]:
        wanted = set(assets)
        return [job for job, served in self._forecasts if not served.isdisjoint(wanted)]

    def _of_rule(self, rule: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.rule == rule]
