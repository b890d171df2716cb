"""Decide whether a job's existing output folder can be used again. If not, `planning` gives the job a new key.

A forecasting job succeeds even when its model fails on some series. It lists those failures in a `FitReport`.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from volgrid.core.errors import ERROR, OUT_OF_MEMORY, Notice
from volgrid.engine.user_code import FileDigests, files_are_unchanged
from volgrid.pipeline import store

FIT_REPORT = ".report.json"
# A failure of these kinds may not happen again. Any other, such as a short history, follows from the job's inputs.
WORTH_RETRYING = (ERROR, OUT_OF_MEMORY)
# Snakemake puts this file into an output folder once it has seen the job end.
FINISHED_MARKER = ".snakemake_timestamp"


@dataclass(frozen=True)
class FitReport:
    """What a forecasting job reports beside its files.

    Attributes
    ----------
    failed
        The reason for each series' forecasts, or panel model's fits, that failed, by the stem of the missing file.
    user_modules
        The user's Python files that the job ran, beyond the files that the job's key covers.
    """

    failed: dict[str, Notice] = field(default_factory=dict)
    user_modules: FileDigests = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Return the report in an output folder, or an empty one if the folder's rule writes none."""
        if not (folder / FIT_REPORT).exists():
            return cls()
        content = json.loads((folder / FIT_REPORT).read_bytes())
        return cls({name: Notice(*fields) for name, fields in content["failed"].items()}, content["user_modules"])

    def write(self, folder: Path) -> None:
        failed = {name: [notice.kind, notice.text, notice.advice] for name, notice in self.failed.items()}
        (folder / FIT_REPORT).write_text(json.dumps({"failed": failed, "user_modules": self.user_modules}))

    @property
    def is_worth_retrying(self) -> bool:
        return any(notice.kind in WORTH_RETRYING for notice in self.failed.values())


def is_reusable(folder: Path, study_file: Path) -> bool:
    """Return whether an output is finished and intact, has no failure worth retrying, and ran no file since edited."""
    if not ((folder / FINISHED_MARKER).exists() and store.is_intact_folder(folder)):
        return False
    report = FitReport.read(folder)
    return not report.is_worth_retrying and files_are_unchanged(report.user_modules, study_file.parent)
