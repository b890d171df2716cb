"""A checked study and what is known of its prices, as jobs read them from the store."""

from dataclasses import dataclass
from pathlib import Path

from volgrid.engine.model_spec import ModelSpec
from volgrid.pipeline import store
from volgrid.pipeline.plan import root_of
from volgrid.run.loading import Dataset
from volgrid.study.definition import Study


@dataclass(frozen=True)
class StoredStudy:
    """`file` is the study's file, and `frames` the folder of its checked prices."""

    file: Path
    study: Study
    data: Dataset
    frames: Path

    @property
    def root(self) -> Path:
        return root_of(self.study.settings.name)

    def leaf(self, name: str) -> ModelSpec:
        """The model, or the part of one, whose forecasts are stored under this name."""
        return next(leaf for leaf, known_as in self.study.walk_names.items() if known_as == name)


def open_study(path: str) -> StoredStudy:
    stored: StoredStudy = store.load(Path(path))
    return stored
