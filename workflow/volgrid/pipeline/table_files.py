"""The outputs of the jobs that gather all assets into the study's tables."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

import pandas as pd

from volgrid.core.lazy import Lazy
from volgrid.evaluation.tables import in_declared_order
from volgrid.pipeline import store
from volgrid.pipeline.asset_jobs import ScoreFolders
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.report.findings import Findings
from volgrid.results.result_files import write_tables
from volgrid.results.scores import findings_of

# In the output of the figures: their names and captions.
CAPTIONS = f"{store.PRIVATE}/captions"


def save_tables(tables: Mapping[str, pd.DataFrame], output: str) -> None:
    """For users as CSV and LaTeX, and for later jobs with their exact types."""
    with store.new_folder(Path(output)) as folder:
        write_tables(tables, folder)
        for name, table in tables.items():
            store.save(folder / store.PRIVATE / name, table)


def stored_tables(folders: Iterable[str | Path]) -> Mapping[str, pd.DataFrame]:
    """The tables in outputs of these jobs. Each is read when it is first needed."""
    files = {file.name: file for folder in folders for file in sorted(Path(folder, store.PRIVATE).glob("*"))}
    return Lazy(in_declared_order(files), cache(lambda name: store.load(files[name])))


def stored_findings(stored: StoredStudy, tables: Iterable[str | Path], scores: ScoreFolders) -> Findings | None:
    """What figures, the paper and the report show, or None if nothing could be scored."""
    found = stored_tables(tables)
    if "losses" not in found:
        return None
    return findings_of(stored.study, stored.data, found, lru_cache(maxsize=4)(scores.of))
