"""List a study's jobs as a `JobPlan`, from the fits to the report. `session` calls this before Snakemake starts.

Each job's output is named by a key: a digest of its code, settings and data, and of the keys of the jobs that feed it.
So a change gives new names to exactly the outputs that depend on it, and Snakemake runs the jobs whose outputs are
missing. An output that cannot be reused gets a new key too, so planning never has to delete anything.

A walk is one model's walk-forward run on one series, and a shard is a group of assets that one job handles. A leaf is a
model, or a part of a composite model, that is walked itself and not combined from others.
"""

from collections import defaultdict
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
from volgrid.pipeline import shards
from volgrid.pipeline.asset_jobs import facts_digest
from volgrid.pipeline.digests import loss_digests, model_digest, model_source_digest, rule_digest
from volgrid.pipeline.outputs import is_reusable
from volgrid.pipeline.ownership import owner_to_record
from volgrid.pipeline.plan import Job, JobPlan, JobResources
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.pipeline.walk_cache import model_settings_digest, walks_folder
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio
from volgrid.results.provenance import provenance_files, report_provenance
from volgrid.run.dataset import frame_keys
from volgrid.run.walk_tasks import ALL_ASSETS, WalkTask, tasks_for_asset
from volgrid.study.display import Display

# The rule that makes each topic's tables for a shard of assets.
TOPIC_RULES: dict[Topic, str] = {
    "losses": "compute_losses",
    "tests": "test_differences",
    "regimes": "compare_regimes",
    "risk": "backtest_risk",
}
# These keys of a study file are left out of the digests of its settings. A job's key covers the resulting data and
# model specs instead, so that writing an entry another way, as with another path to the same prices, reruns nothing.
ENTRY_KEYS = {"assets", "predictors", "events", "models", "portfolios"}


def plan_study(stored: StoredStudy, last: JobPlan | None) -> JobPlan:
    """Plan every job of a study. A job that is unchanged since the `last` plan keeps the key that it had there."""
    study, data = stored.study, stored.data
    tasks_by_model: dict[tuple[ModelSpec, str], list[WalkTask]] = defaultdict(list)
    for task in (task for asset in data.assets for task in tasks_for_asset(study, data, asset)):
        tasks_by_model[task.leaf, task.estimator].append(task)
    planner = _Planner(stored, last)
    for (leaf, estimator), tasks in tasks_by_model.items():
        planner.add_forecast_jobs(leaf, estimator, tasks)
    for topic in TOPICS:
        planner.add_scoring_jobs(topic)
    for portfolio in data.portfolios.values():
        planner.add_portfolio_job(portfolio)
    planner.add_study_jobs()
    return JobPlan(
        study_name=study.settings.name,
        study_file=str(stored.file),
        owner=owner_to_record(stored),
        jobs=planner.jobs,
        provenance_files=provenance_files(study, data),
        frame_files=[
            str(stored.frames_folder / key) for key in frame_keys([*data.assets.values(), *data.refused.values()])
        ],
        saved_walks=planner.saved_walks,
    )


class _Planner:
    """Collects the jobs of a plan. Each must be added after the jobs that feed it."""

    def __init__(self, stored: StoredStudy, last: JobPlan | None) -> None:
        self.stored = stored
        self.study = stored.study
        self.data = stored.data
        self.jobs: dict[str, Job] = {}
        self.saved_walks: dict[str, list[str]] = {}
        self._last_keys = {job.digest: job.key for job in last.jobs.values()} if last else {}
        # Each job that writes forecasts, with the assets that it covers.
        self._forecast_jobs: list[tuple[Job, set[str]]] = []
        self._facts_digest = cache(lambda asset: facts_digest(self.data.assets[asset]))

    def add(
        self,
        rule: str,
        prefix: str,
        depends_on: object,
        needs: JobResources,
        inputs: Mapping[str, Sequence[Job]],
        **params: Any,
    ) -> Job:
        """Add one job, whose output is `store/<prefix><key>`.

        The key covers the `inputs`, the `params` and `depends_on`, which is anything else that the output depends on.
        If an output with that key exists but cannot be reused, the key is hashed again until it is usable.
        """
        job_digest = digest(rule, prefix, depends_on, params, [job.key for jobs in inputs.values() for job in jobs])
        stem = f"{self.stored.root}/store/{prefix}"
        key = self._last_keys.get(job_digest, job_digest)
        while Path(stem + key).exists() and not is_reusable(Path(stem + key), self.stored.file):
            key = digest(key)
        input_folders = {name: [job.output for job in jobs] for name, jobs in inputs.items()}
        self.jobs[key] = Job(rule, job_digest, key, stem + key, needs, input_folders, params)
        return self.jobs[key]

    def add_forecast_jobs(self, leaf: ModelSpec, estimator: str, tasks: Sequence[WalkTask]) -> None:
        """Add the jobs that make one model's walks of one estimator.

        A model of one series gets a job for each shard. A model such as `pooled` also gets a job before the shards
        that trains it on all assets. A job after them gives each asset with a short history a proxy history, which is
        the rescaled forecasts and returns of older assets. Any other panel model holds all assets in a single job.
        """
        model = leaf.model
        environment = shards.environment_of(leaf)
        source_digest = model_source_digest(leaf)
        settings_digest = model_settings_digest(self.stored, leaf, estimator, source_digest)
        folder = f"{self.study.walk_names[leaf]}/{estimator}/"
        panel = self.data.panel_assets(estimator)
        series = {asset: facts.series[estimator] for asset, facts in panel.items()}
        has_training_job = isinstance(model, IndependentRefits)
        holds_all_assets = leaf.is_panel and not has_training_job
        self._record_saved_walks(tasks, settings_digest, holds_all_assets)
        tasks_by_asset: dict[str, list[WalkTask]] = defaultdict(list)
        for task in tasks:
            tasks_by_asset[task.asset].append(task)

        def dependencies(assets_forecast: Collection[str], assets_read: Collection[str]) -> list[object]:
            """List what a job's output depends on. A panel model also depends on which assets close together."""
            return [
                settings_digest,
                model_digest(leaf),
                [repr((asset, task.window_spec)) for asset in assets_forecast for task in tasks_by_asset[asset]],
                {asset: series[asset].digest for asset in assets_read},
                [panel[asset].closing_group for asset in assets_read if leaf.is_panel],
            ]

        training_jobs = []
        if has_training_job:
            needs = shards.training_needs(sum(facts.periods for facts in series.values()))
            depends_on = dependencies(assets_forecast=tasks_by_asset, assets_read=panel)
            training_jobs = [
                self.add("train_panel", f"forecasts/training/{folder}", depends_on, needs, {}, source=source_digest)
            ]

        seconds = {
            asset: sum(shards.walk_seconds(task, model, series[asset].periods) for task in asset_tasks)
            for asset, asset_tasks in tasks_by_asset.items()
        }
        shard_count = 1 if holds_all_assets else shards.shard_count(sum(seconds.values()), environment)
        fit_jobs = []
        for shard, assets in shards.divide(list(tasks_by_asset), shard_count).items():
            assets_read = list(panel) if holds_all_assets else assets
            periods = [series[asset].periods for asset in assets_read]
            job = self.add(
                f"fit_{environment}",
                f"forecasts/{environment}/{folder}{shard}.",
                dependencies(assets, assets_read),
                shards.fit_needs(
                    self.study, environment, sum(seconds[name] for name in assets), periods, holds_all_assets
                ),
                {"training": training_jobs},
                assets=assets,
                source=source_digest,
            )
            fit_jobs.append(job)
            self._forecast_jobs.append((job, set(assets)))

        # Where all assets have the same times, no asset has older assets to take a proxy history from.
        if training_jobs and len({facts.times_digest for facts in series.values()}) > 1:
            job = self.add(
                "build_proxy_history",
                f"forecasts/proxy_history/{folder}",
                [],
                training_jobs[0].needs._replace(seconds=shards.TRAINING_JOB.start_seconds),
                {"training": training_jobs, "forecasts": fit_jobs},
                source=source_digest,
            )
            self._forecast_jobs.append((job, set(tasks_by_asset)))

    def _record_saved_walks(self, tasks: Sequence[WalkTask], settings_digest: str, holds_all_assets: bool) -> None:
        """List the saved walks that these tasks use, so that pruning keeps them.

        `ALL_ASSETS` is always listed, since a panel model saves under that name what it makes of all assets at once.
        """
        for window_spec in dict.fromkeys(task.window_spec for task in tasks):
            assets = [] if holds_all_assets else [task.asset for task in tasks if task.window_spec == window_spec]
            folder = walks_folder(self.stored, settings_digest, window_spec)
            self.saved_walks.setdefault(folder.name, [ALL_ASSETS]).extend(assets)

    def add_scoring_jobs(self, topic: Topic) -> None:
        """Add a job for each shard of assets, which makes their tables of one topic."""
        rule = TOPIC_RULES[topic]
        scoring_digest = self._scoring_digest(rule, UNUSED_SETTINGS[topic])
        periods = {asset: facts.periods for asset, facts in self.data.assets.items()}
        shard_count = shards.shard_count(shards.scoring_needs(self.study, list(periods.values()), topic).seconds)
        for shard, assets in shards.divide(list(periods), shard_count).items():
            self.add(
                rule,
                f"{topic}/{shard}.",
                [self._facts_digest(asset) for asset in assets],
                shards.scoring_needs(self.study, [periods[asset] for asset in assets], topic),
                {"forecasts": self._forecast_jobs_of(assets)},
                assets=assets,
                scoring_digest=scoring_digest,
            )

    def add_portfolio_job(self, portfolio: Portfolio) -> None:
        assets = [asset for asset in portfolio.needed_assets if asset in self.data.assets]
        depends_on = [
            self._scoring_digest("backtest_portfolio", UNUSED_SETTINGS["risk"]),
            [self._facts_digest(asset) for asset in assets],
            [self.data.refused[asset].reason for asset in portfolio.needed_assets if asset in self.data.refused],
            portfolio.digest,
        ]
        self.add(
            "backtest_portfolio",
            f"portfolios/{portfolio.name}.",
            depends_on,
            shards.scoring_needs(self.study, [self.data.assets[asset].periods for asset in assets], topic=None),
            {"forecasts": self._forecast_jobs_of(assets)},
        )

    def add_study_jobs(self) -> None:
        """Add the jobs that gather all assets: the rankings, the regime tables, the figures, the paper, the report."""
        study, data = self.study, self.data
        # A cell is one model's forecasts of one asset, estimator and horizon.
        cells = len(data.assets) * len(study.estimators) * len(study.settings.horizons) * len(study.models)

        def add(rule: str, folder: str, depends_on: object, **inputs: list[Job]) -> list[Job]:
            needs = shards.study_job_needs(rule, cells)
            return [self.add(rule, f"{folder}/", [rule_digest(rule), depends_on], needs, inputs)]

        losses, tests, regimes, risk, portfolios = (
            [job for job in self.jobs.values() if job.rule == rule]
            for rule in (*TOPIC_RULES.values(), "backtest_portfolio")
        )
        ledger = [path.name for path in ledger_files(self.stored.root)]
        faults = [[asset.notices for asset in data.refused.values()], data.failed_downloads, data.unread_portfolios]
        rankings = add(
            "rank_models",
            "rankings",
            [[*data.assets, *data.refused], repr(faults), ledger],
            losses=losses,
            tests=tests,
            risk=risk,
            portfolios=portfolios,
            # This job reads forecasts only to score the ledger, in which `volgrid update` records its outlooks.
            forecasts=self._forecast_jobs_of(data.assets) if ledger else [],
        )
        tables = rankings + add("tabulate_regimes", "regime_tables", [], regimes=regimes, rankings=rankings)
        results = {"tables": tables, "scores": losses + risk + portfolios}
        figures = add("draw_figures", "figures", study.settings.model_dump(mode="json", exclude=ENTRY_KEYS), **results)
        add("write_paper", "paper", [], **results, figures=figures)
        provenance = [asdict(report_provenance(study)), [facts.files for facts in data.assets.values()]]
        add("write_report", "report", provenance, **results, figures=figures)

    def _scoring_digest(self, rule: str, unused_settings: set[str]) -> str:
        """Return a digest of a scoring rule's code, of the settings that it reads, and of the study's models."""
        left_out = {"name", *ENTRY_KEYS, *Display.model_fields, *unused_settings}
        settings = self.study.settings.model_dump(mode="json", exclude=left_out)
        if self.study.loss_file and "loss" in settings:
            # A user's loss counts by the content of its files, and not by their path.
            settings["loss"] = [self.study.settings.loss_name, loss_digests(self.study)]
        return digest(rule, rule_digest(rule), settings, repr(self.study.models))

    def _forecast_jobs_of(self, assets: Iterable[str]) -> list[Job]:
        wanted = set(assets)
        return [job for job, covered in self._forecast_jobs if not covered.isdisjoint(wanted)]
