"""A study's jobs. An output's name holds a key, which is a digest of all that it depends on."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from volgrid.engine.entrants import Entrant
from volgrid.evaluation.scoring import Scoring
from volgrid.files import digest
from volgrid.ledger.issues import ledger_files
from volgrid.pipeline.digests import loss_digests, model_digest, runs_user_code, runtime_of, stage_digest
from volgrid.pipeline.provenance import report_provenance
from volgrid.pipeline.shards import Needs, fit_needs, score_needs, shard_count, shards, stage_needs, walk_seconds
from volgrid.run.loading import Dataset
from volgrid.run.walks import Task, tasks_of
from volgrid.study import Study
from volgrid.study.opening import Book

RUNTIMES = ("builtin", "network", "plugin")
STAGES = ("tables", "figures", "report")
# The copy of the manifest that jobs read. Snakemake may delete the checkpoint's own while they run.
FOR_JOBS = "store/manifest"


def root_of(name: str) -> Path:
    return Path("results", name)


@dataclass(frozen=True)
class ShardWalks:
    """The walks of a forecasting job. `recipe` is a digest of their `code`, settings and estimator."""

    tasks: list[Task]
    code: str
    recipe: str
    runtime: str
    gpu: bool
    runs_user_code: bool


@dataclass(frozen=True)
class Job:
    """`names` are its assets or its book. A job that publishes has the name of its stage there."""

    kind: str
    key: str
    output: Path
    inputs: list[Path]
    needs: Needs
    names: list[str] = field(default_factory=list)
    walks: ShardWalks | None = None


@dataclass
class Manifest:
    """`jobs` are by key, each after those that it needs. Paths are relative to the working directory.

    `source` is the study's file, and `frames` the folder of its checked data.
    """

    file: Path
    source: Path
    study: Study
    data: Dataset
    frames: Path
    downloads_failed: bool
    jobs: dict[str, Job] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return root_of(self.study.settings.name)

    @property
    def cells(self) -> int:
        study = self.study
        return len(self.data.assets) * len(study.estimators) * len(study.settings.horizons) * len(study.models)

    def of_kind(self, kind: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.kind == kind]

    def stage(self, stage: str) -> Job:
        return self.of_kind(stage)[0]

    def publisher(self, stage: str) -> Job:
        return self.of_kind("published")[STAGES.index(stage)]

    def log(self, job: Job) -> Path:
        name = job.output.relative_to(self.root / "store").as_posix().removesuffix(".parquet")
        return self.root / "logs" / f"{name}.log"

    def add(self, kind: str, pattern: str, recipe: object, inputs: Sequence[Path], needs: Needs, **rest: Any) -> Job:
        """`pattern` is the output's name below its kind's folder, with {} for the key."""
        key = digest(kind, pattern, recipe)
        self.jobs[key] = Job(kind, key, self.root / "store" / kind / pattern.format(key), list(inputs), needs, **rest)
        return self.jobs[key]


def add_jobs(manifest: Manifest) -> None:
    study, data = manifest.study, manifest.data
    count = shard_count(score_needs(study, [facts.periods for facts in data.assets.values()]).seconds)
    tasks: dict[tuple[Entrant, str], list[Task]] = {}
    for task in (task for asset in data.assets for task in tasks_of(study, data, asset)):
        tasks.setdefault((task.leaf, task.estimator), []).append(task)
    for own in tasks.values():
        _add_forecasts(manifest, own, count)
    for shard, assets in shards(list(data.assets), count).items():
        _add_scores(manifest, shard, assets, None)
    for name, book in data.books.items():
        _add_scores(manifest, f"portfolio={name}", [asset for asset in book.needed if asset in data.assets], book)
    _add_stages(manifest)


def _add_forecasts(manifest: Manifest, tasks: list[Task], least_shards: int) -> None:
    """Of one model and estimator. No shard is wider than those of the scores, so a changed asset reruns few."""
    study, data, leaf, estimator = manifest.study, manifest.data, tasks[0].leaf, tasks[0].estimator
    model, code, runtime, members = leaf.model, model_digest(leaf), runtime_of(leaf), data.panel(estimator)
    gpu, settings = study.settings.gpu and runtime == "network", json.loads(leaf.settings)
    settings |= {"path": (estimator, data.count > 1, len(study.estimators) > 1)} if leaf.file else {}
    recipe = digest(code, settings, repr(study.estimators[estimator]), study.settings.max_horizon, gpu)
    series = {name: facts.series[estimator] for name, facts in members.items()}
    by_asset: dict[str, list[Task]] = {}
    for task in tasks:
        by_asset.setdefault(task.asset, []).append(task)
    seconds = {name: sum(walk_seconds(t, model, series[name].periods) for t in own) for name, own in by_asset.items()}
    count = 1 if leaf.is_panel else max(shard_count(sum(seconds.values())), least_shards)
    for shard, assets in shards(list(by_asset), count).items():
        read, own = list(members) if leaf.is_panel else assets, [task for name in assets for task in by_asset[name]]
        markets = [members[name].closing_group for name in read if leaf.is_panel]
        asked = sorted(repr((task.asset, task.protocol)) for task in own)
        periods = [series[name].periods for name in read]
        manifest.add(
            "forecasts",
            f"{runtime}/{study.walk_names[leaf]}/{estimator}/{shard}.{{}}.parquet",
            [recipe, asked, {name: series[name].digest for name in read}, markets],
            list(dict.fromkeys(manifest.frames / series[name].digest for name in read)),
            fit_needs(study, runtime, sum(seconds[name] for name in assets), periods, leaf.is_panel),
            names=assets,
            walks=ShardWalks(own, code, recipe, runtime, gpu, runs_user_code(leaf)),
        )


def _add_scores(manifest: Manifest, shard: str, assets: list[str], book: Book | None) -> None:
    study, data = manifest.study, manifest.data
    forecasts = [job for job in manifest.of_kind("forecasts") if not set(assets).isdisjoint(job.names)]
    settings = study.settings.model_dump(mode="json", include=set(Scoring.model_fields))
    if study.loss_file:
        settings["loss"] = [study.settings.loss_name, loss_digests(study)]
    facts = [repr(replace(data.assets[name], files={})) for name in assets]
    refused = [data.refused[name].reason for name in book.needed if name in data.refused] if book else []
    manifest.add(
        "scores",
        f"{shard}.{{}}",
        [stage_digest("scores"), settings, repr(study.models), facts, refused, book and book.digest, _keys(forecasts)],
        [job.output for job in forecasts],
        score_needs(study, [data.assets[name].periods for name in assets], book is not None),
        names=[book.name] if book else assets,
    )


def _add_stages(manifest: Manifest) -> None:
    study, data, scores = manifest.study, manifest.data, manifest.of_kind("scores")
    entries = {"assets", "predictors", "events", "models", "portfolios"}
    files = [facts.files for facts in data.assets.values()]
    stopped = repr([[refused.notices for refused in data.refused.values()], data.stale, data.unread])
    recipes = {
        "tables": [[*data.assets, *data.refused], stopped, [path.name for path in ledger_files(manifest.root)]],
        "figures": study.settings.model_dump(mode="json", exclude=entries),
        "report": [asdict(report_provenance(study)), files],
    }
    earlier, published = scores, list[Job]()
    for stage, recipe in recipes.items():
        parts, needs = [stage_digest(stage), recipe, _keys(earlier)], stage_needs(stage, manifest.cells)
        earlier = [manifest.add(stage, "{}", parts, [job.output for job in earlier], needs)]
        inputs = [job.output for job in [*earlier, *published]]
        pattern = f"{stage}.{{}}.json"
        published = [manifest.add("published", pattern, _keys(earlier), inputs, Needs(1, 0, 0), names=[stage])]


def _keys(jobs: Sequence[Job]) -> list[str]:
    return [job.key for job in jobs]
