"""A checked study together with its data, as the workflow's jobs get it.

`session` pickles a `StoredStudy` into the store when it plans a run. Each job's script opens that, and so reads neither
the study file nor the price files again.
"""

from dataclasses import dataclass
from pathlib import Path

from volgrid.engine.model_spec import ModelSpec
from volgrid.pipeline import store
from volgrid.pipeline.plan import results_folder
from volgrid.run.dataset import Dataset
from volgrid.study.definition import Study


@dataclass(frozen=True)
class StoredStudy:
    """A study, the `file` that it came from, its data, and the folder of the store that holds the data's `frames`."""

    file: Path
    study: Study
    data: Dataset
    frames: Path

    @property
    def root(self) -> Path:
        """The study's results folder, relative to the working directory."""
        return results_folder(self.study.settings.name)

    def leaf(self, name: str) -> ModelSpec:
        """Return the model, or the part of one, whose forecasts are stored under this name."""
        return next(leaf for leaf, walk_name in self.study.walk_names.items() if walk_name == name)


def open_study(path: str) -> StoredStudy:
    return store.load(Path(path))
