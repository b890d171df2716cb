"""A study's jobs, as Snakemake's rules read them. An output's name holds a key: a digest of all that it depends on.

This module and the others that the Snakefile needs import no numerical library, so that Snakemake starts quickly.
"""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from volgrid.core.files import digest, write_if_changed

PLAN_FILE = "store/plan.json"
# The checked study and what is known of its prices, which every job reads.
STORED_STUDY = "store/study.pickle"
# Results are published in these stages, each from the outputs of these rules.
STAGES = {
    "tables": ("compute_losses", "backtest_risk", "backtest_portfolio", "rank_models", "tabulate_regimes"),
    "figures": ("draw_figures",),
    "paper": ("write_paper",),
    "report": ("write_report",),
}


def root_of(name: str) -> Path:
    """The results folder of the study of this name."""
    return Path("results", name)


class Needs(NamedTuple):
    """`seconds` is a rough estimate of the work, and the rest what a cluster is asked for."""

    seconds: float
    megabytes: float
    minutes: float
    gpus: int = 0


@dataclass(frozen=True)
class Job:
    """One job of a rule. Its `output` is a folder, and its `inputs` and `params` go by the names that the rule uses.

    `key` is its `digest`, unless an output with that key could not be used.
    """

    rule: str
    digest: str
    key: str
    output: str
    needs: Needs
    inputs: dict[str, list[str]]
    params: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """`jobs` are by key, each after those that it needs. Paths are relative to the working directory.

    `study_file` is where the study came from, and `owner` how the results name it, or None if they must not.
    `records` are the texts of study.yaml and provenance.json, by file name.
    `frames` are the files of checked prices, and `saved_walks` the assets in each folder of saved walks.
    A new `name` makes Snakemake publish again.
    """

    study_name: str
    study_file: str
    owner: str | None
    jobs: dict[str, Job]
    records: dict[str, str]
    frames: list[str]
    saved_walks: dict[str, list[str]]
    name: str = field(default_factory=lambda: os.urandom(6).hex(), compare=False)

    @classmethod
    def read(cls, file: str | Path) -> Self:
        content = json.loads(Path(file).read_bytes())
        jobs = {key: Job(**job | {"needs": Needs(*job["needs"])}) for key, job in content["jobs"].items()}
        return cls(**content | {"jobs": jobs})

    @classmethod
    def find(cls, root: Path) -> Self | None:
        """The last plan of a results folder, unless it is missing, damaged or from another release."""
        try:
            return cls.read(root / PLAN_FILE)
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def save(self) -> None:
        content = json.dumps(self, default=vars).encode()
        write_if_changed(self.root / PLAN_FILE, content, sync=False)
        write_if_changed(self.run_folder / "planned", b"", sync=False)

    @property
    def root(self) -> Path:
        return root_of(self.study_name)

    @property
    def run_folder(self) -> Path:
        """Holds an empty file for each step that has been done under this plan."""
        return self.root / "store" / "runs" / self.name

    def of_rules(self, *rules: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.rule in rules]

    def outputs(self, *rules: str) -> list[Path]:
        return [Path(job.output) for job in self.of_rules(*rules)]

    def stage_key(self, stage: str) -> str:
        return digest([job.key for job in self.of_rules(*STAGES[stage])])

    def log(self, job: Job) -> Path:
        return self.root / "logs" / f"{Path(job.output).relative_to(self.root / 'store')}.log"
