"""A study resolved into batches of work. A stored file's name holds a key: a digest of all that it depends on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from volgrid.api.inputs import Prepared
from volgrid.api.portfolios import Book
from volgrid.api.walks import Task
from volgrid.data.facts import AssetFacts
from volgrid.engine.entrants import Entrant
from volgrid.errors import VolgridError
from volgrid.pipeline import store
from volgrid.report.figures import SECTIONS
from volgrid.study import Study

Runtime = Literal["builtin", "network", "plugin"]
STAGES = ("tables", *SECTIONS, "report")
# The key of what was made while a fit had failed. It matches no plan, so the next run makes it again.
PARTIAL_KEY = "partial"
# `volgrid update` rewrites outlook.csv alone, so it has a key and a receipt of its own.
OUTLOOK_STAGE = "outlook"


def root_of(name: str) -> Path:
    return Path("results", name)


@dataclass(frozen=True)
class StoredWalk:
    """Where a task's walk is kept. `earlier` is the same walk on the asset's earlier data, to continue from."""

    file: Path
    earlier: Path | None
    code: str
    runtime: Runtime
    gpu: bool


@dataclass(frozen=True)
class Batch:
    """One job. `seconds` is a rough estimate of its work. A portfolio is scored alone, as `book`."""

    assets: list[str]
    seconds: float
    tasks: list[Task] = field(default_factory=list)
    book: str | None = None


@dataclass
class Plan:
    """Jobs read it back from `store/plan`. Its paths are relative to the working directory.

    `faults` holds the tasks that cannot be run on their data, and `unscored` the series too short to score.
    `panels` gives the assets and markets of each panel model's walk, under its task without an asset.
    `stale` has a warning for each asset whose earlier download serves, since a new one failed.
    """

    study: Study
    assets: dict[str, AssetFacts] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    data_files: dict[str, Path] = field(default_factory=dict)
    books: dict[str, Book] = field(default_factory=dict)
    panels: dict[Task, dict[str, str | None]] = field(default_factory=dict)
    walks: dict[Task, StoredWalk] = field(default_factory=dict)
    faults: dict[Task, str] = field(default_factory=dict)
    unscored: dict[tuple[str, str], str] = field(default_factory=dict)
    score_keys: dict[str, str] = field(default_factory=dict)
    stage_keys: dict[str, str] = field(default_factory=dict)
    fit_batches: dict[str, Batch] = field(default_factory=dict)
    score_batches: dict[str, Batch] = field(default_factory=dict)
    stale: dict[str, str] = field(default_factory=dict)
    id: str = ""
    source: Path = Path()

    @staticmethod
    def file_of(name: str) -> Path:
        return root_of(name) / "store" / "plan"

    @staticmethod
    def load(path: str | Path, expected_id: str | None = None) -> "Plan":
        plan: Plan = store.load(Path(path))
        if expected_id not in (None, plan.id):
            raise VolgridError("this job belongs to an earlier run")
        return plan

    @property
    def name(self) -> str:
        return self.study.settings.name

    @property
    def root(self) -> Path:
        return root_of(self.name)

    @property
    def file(self) -> Path:
        return self.file_of(self.name)

    @property
    def store(self) -> Path:
        return self.file.parent

    @property
    def jobs(self) -> Path:
        """The only outputs that Snakemake knows of: an empty file for each finished job. It may delete them freely."""
        return self.store / "jobs" / self.id

    @property
    def cells(self) -> int:
        return (
            len(self.assets) * len(self.study.estimators) * len(self.study.settings.horizons) * len(self.study.models)
        )

    def asset(self, name: str) -> Prepared:
        if name in self.refused:
            raise VolgridError(self.refused[name])
        prepared: Prepared = store.load(self.data_files[name])
        return prepared

    def assets_behind(self, scored: str) -> list[str]:
        """The usable assets of a portfolio, or the asset itself."""
        return [a for a in self.books[scored].assets if a in self.assets] if scored in self.books else [scored]

    def fit_marker(self, batch: str) -> Path:
        return self.jobs / "fit" / self.walks[self.fit_batches[batch].tasks[0]].runtime / batch

    def score_marker(self, batch: str) -> Path:
        return self.jobs / "score" / batch

    def stage_marker(self, stage: str) -> Path:
        return self.jobs / ("figures" if stage in SECTIONS else "") / stage

    def fit_markers_for(self, batch: str) -> list[Path]:
        """The fit jobs that a scoring job waits for."""
        assets = set(self.score_batches[batch].assets)
        return [self.fit_marker(name) for name, fits in self.fit_batches.items() if not assets.isdisjoint(fits.assets)]

    def fault(self, asset: str, estimator: str, leaf: Entrant) -> str:
        return self.faults.get(Task(asset, estimator, leaf, self.study.settings.protocol), "")

    def failure(self, task: Task) -> Path:
        """Holds the reason if the task's walk failed in this run."""
        file = self.walks[task].file
        return self.jobs / "failed" / f"{file.parent.name}-{file.name}"

    def has_failed_fits(self) -> bool:
        return any((self.jobs / "failed").glob("[!.]*"))

    def scores(self, asset: str, partial: bool = False) -> Path:
        return self.store / "scores" / f"{PARTIAL_KEY if partial else self.score_keys[asset]}-{asset}"

    @property
    def summary(self) -> Path:
        return self.store / "scores" / self.stage_keys["tables"]
