"""Write and read the outputs of `rank_models` and `tabulate_regimes`, which hold the tables of the whole study.

The scripts of the figures, the paper and the report read them through `stored_findings`, as does `volgrid run` when it
prints its summary.
"""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

import pandas as pd

from volgrid.core.lazy import LazyMapping
from volgrid.evaluation.tables import in_declared_order
from volgrid.pipeline import store
from volgrid.pipeline.asset_jobs import ScoreFolders
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.report.findings import Findings
from volgrid.results.result_files import write_tables
from volgrid.results.scores import build_findings

# The file in the output of `draw_figures` that lists the figures' names and captions.
CAPTIONS = f"{store.PRIVATE}/captions"
# Figures ask for one asset's scores several times in a row, so this many stay in memory. More would only take memory.
CACHED_SCORES = 4


def save_tables(tables: Mapping[str, pd.DataFrame], output: str) -> None:
    """Write the tables as CSV and LaTeX for users, and as pickles, which keep their exact types, for later jobs."""
    with store.new_folder(output) as folder:
        write_tables(tables, folder)
        for name, table in tables.items():
            store.save(folder / store.PRIVATE / name, table)


def stored_tables(folders: Iterable[str | Path]) -> Mapping[str, pd.DataFrame]:
    """Return the tables that `save_tables` wrote into these folders. Each is read when it is first needed."""
    files = {file.name: file for folder in folders for file in sorted(Path(folder, store.PRIVATE).glob("*"))}
    return LazyMapping(in_declared_order(files), cache(lambda name: store.load(files[name])))


def stored_findings(stored: StoredStudy, tables: Iterable[str | Path], scores: ScoreFolders) -> Findings | None:
    """Return what the figures, the paper and the report show, or None if nothing could be scored.

    `tables` are the output folders with the study's tables, and `scores` reads the tables of single assets.
    """
    study_tables = stored_tables(tables)
    if "losses" not in study_tables:
        return None
    return build_findings(stored.study, stored.data, study_tables, lru_cache(maxsize=CACHED_SCORES)(scores.load))
