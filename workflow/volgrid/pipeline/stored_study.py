"""A checked study together with its data, as the workflow's jobs get it.

`session` pickles a `StoredStudy` into the store (the cache in results/<name>/store) when it plans a run. The scripts
of the planned jobs open that pickle, and so read neither the study file nor the price files again.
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
    """A study, the `file` that it came from, its data, and the folder that holds the data's tables, by digest."""

    file: Path
    study: Study
    data: Dataset
    frames_folder: Path

    @property
    def root(self) -> Path:
        """The study's results folder, relative to the working directory."""
        return results_folder(self.study.settings.name)

    def leaf(self, name: str) -> ModelSpec:
        """Return the model, or the part of a composite model, whose forecasts are stored under this name."""
        return next(leaf for leaf, walk_name in self.study.walk_names.items() if walk_name == name)


def open_study(path: str) -> StoredStudy:
    return store.load(Path(path))
