"""The plan of a run: every job of a study, with its inputs, params, resources and output.

`planning` makes the plan, which is saved as JSON in the store (the cache in results/<name>/store). Each of Snakemake's
rules then finds its job there by the key in its output's name. The key is a digest of the code, settings and data
behind the output, so a planned output that exists is current. For a quick start of the Snakefile, this module loads no
numerical library.
"""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from volgrid.core.files import digest, write_if_changed

# These two paths are inside the results folder. The second holds the `StoredStudy` that the plan's jobs read.
PLAN_FILE = "store/plan.json"
STORED_STUDY = "store/study.pickle"
# A failed job's log ends with this line and then the cause. `job_log` writes it, and `launching` reads it.
CAUSE_HEADING = "The job failed:\n"
# Results are published in these stages, in this order. Each stage publishes the outputs of the rules listed for it.
STAGES = {
    "tables": ("compute_losses", "backtest_risk", "backtest_portfolio", "rank_models", "tabulate_regimes"),
    "figures": ("draw_figures",),
    "paper": ("write_paper",),
    "report": ("write_report",),
}


def results_folder(study_name: str) -> Path:
    return Path("results", study_name)


class JobResources(NamedTuple):
    """A rough estimate of a job's CPU `seconds`, and the memory, run time and GPUs that a cluster is asked for."""

    seconds: float
    megabytes: float
    minutes: float
    gpus: int = 0


@dataclass(frozen=True)
class Job:
    """One job of a Snakemake rule.

    Attributes
    ----------
    digest
        A digest of everything that the output depends on.
    key
        The end of the output's name. It equals `digest`, unless an output with that key was damaged or had failed.
    output
        The folder that the job writes.
    needs
        The resources that the job asks for.
    inputs, params
        The outputs of earlier jobs and the further arguments, under the names that the rule has for them.
    """

    rule: str
    digest: str
    key: str
    output: str
    needs: JobResources
    inputs: dict[str, list[str]]
    params: dict[str, Any]


@dataclass(frozen=True)
class JobPlan:
    """The jobs of a study in its present state, and what publishing and pruning need.

    Paths start from the working directory.

    Attributes
    ----------
    study_file
        The file that the study was read from.
    owner
        The name under which the results folder records that file as its owner. It is None if the file is the copy
        among the results, which leaves the recorded owner as it is.
    jobs
        The jobs by key. Each comes after the jobs whose outputs it reads.
    provenance_files
        The texts of study.yaml and provenance.json, by file name.
    frame_files
        The store's files of checked periods and variance series that the study uses.
    saved_walks
        For each folder of saved walks (walk-forward runs with their fits) that the study uses, the assets needed there.
    name
        A random name, which names `run_folder`. Under a new name, Snakemake publishes the results again.
    """

    study_name: str
    study_file: str
    owner: str | None
    jobs: dict[str, Job]
    provenance_files: dict[str, str]
    frame_files: list[str]
    saved_walks: dict[str, list[str]]
    name: str = field(default_factory=lambda: os.urandom(6).hex(), compare=False)

    @classmethod
    def read(cls, file: str | Path) -> Self:
        content = json.loads(Path(file).read_bytes())
        jobs = {key: Job(**job | {"needs": JobResources(*job["needs"])}) for key, job in content["jobs"].items()}
        return cls(**content | {"jobs": jobs})

    @classmethod
    def last_saved(cls, root: Path) -> Self | None:
        """Return a results folder's last plan, or None if it is missing, damaged or in another release's format."""
        try:
            return cls.read(root / PLAN_FILE)
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def save(self) -> None:
        """Write the plan, and the empty file `planned`, whose time tells Snakemake that older results are outdated."""
        write_if_changed(self.root / PLAN_FILE, json.dumps(self, default=vars).encode(), sync=False)
        write_if_changed(self.run_folder / "planned", b"", sync=False)

    @property
    def root(self) -> Path:
        return results_folder(self.study_name)

    @property
    def run_folder(self) -> Path:
        """The folder that holds an empty file for each step, such as a stage, that has been done under this plan."""
        return self.root / "store" / "runs" / self.name

    def jobs_of(self, *rules: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.rule in rules]

    def outputs(self, *rules: str) -> list[Path]:
        return [Path(job.output) for job in self.jobs_of(*rules)]

    def stage_key(self, stage: str) -> str:
        """Return a digest that changes whenever any result of this stage of publishing may."""
        return digest([job.key for job in self.jobs_of(*STAGES[stage])])

    def log_file(self, job: Job) -> Path:
        return self.root / "logs" / f"{Path(job.output).relative_to(self.root / 'store')}.log"
