"""Whether a job's output can be used again."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from volgrid.core.errors import ERROR, OUT_OF_MEMORY, Notice
from volgrid.engine.user_code import FileDigests, are_unchanged
from volgrid.pipeline import store

FIT_REPORT = ".report.json"
# A failure of these kinds may not happen again.
WORTH_RETRYING = (ERROR, OUT_OF_MEMORY)
# Snakemake puts this file into an output folder once it has seen the job end.
FINISHED = ".snakemake_timestamp"


@dataclass(frozen=True)
class FitReport:
    """What a forecasting job tells beside its files: why any walk `failed`, and the user's modules that it ran."""

    failed: dict[str, Notice] = field(default_factory=dict)
    user_modules: FileDigests = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """That of another rule's output is empty."""
        if not (folder / FIT_REPORT).exists():
            return cls()
        content = json.loads((folder / FIT_REPORT).read_bytes())
        return cls({name: Notice(*parts) for name, parts in content["failed"].items()}, content["user_modules"])

    def write(self, folder: Path) -> None:
        failed = {name: [notice.kind, notice.text, notice.advice] for name, notice in self.failed.items()}
        (folder / FIT_REPORT).write_text(json.dumps({"failed": failed, "user_modules": self.user_modules}))

    @property
    def is_worth_retrying(self) -> bool:
        return any(notice.kind in WORTH_RETRYING for notice in self.failed.values())


def is_sound(folder: Path, study_file: Path) -> bool:
    """Whether an output is whole, ran the user's modules as they are now, and holds no failure worth another try."""
    if not ((folder / FINISHED).exists() and store.is_whole_folder(folder)):
        return False
    report = FitReport.read(folder)
    return not report.is_worth_retrying and are_unchanged(report.user_modules, study_file.parent)
