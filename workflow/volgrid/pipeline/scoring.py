"""The scoring job: the cells and tables of a batch of assets."""

import zlib
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

from volgrid.api.folder import cell_at, cell_bytes, cell_path
from volgrid.api.portfolios import score_book
from volgrid.api.scoring import AssetScores, score_asset
from volgrid.api.walks import tasks_of
from volgrid.errors import VolgridError
from volgrid.evaluation.columns import Columns
from volgrid.files import atomic
from volgrid.pipeline import store
from volgrid.pipeline.fitting import stored_walk
from volgrid.pipeline.plan import Plan


@dataclass(frozen=True)
class StoredScores:
    """An asset's tables, and the checksum of each of its cells by its path."""

    tables: dict[str, Columns]
    cells: dict[str, int]


def score_batch(plan: Plan, batch: str) -> None:
    if name := plan.score_batches[batch].book:
        tables = score_book(plan.study, plan.books[name], plan.asset, partial(stored_walk, plan), backtest=True)
        store.save(plan.scores(name, _has_failed_fit(plan, name)), StoredScores(tables, {}))
        return
    for asset in plan.score_batches[batch].assets:
        scores, checksums = _scores(plan, asset), {}
        for cell, columns in scores.cells.items():
            content = cell_bytes(cell, columns)
            checksums[cell_path(cell)] = zlib.crc32(content)
            _write_if_changed(plan.root / cell_path(cell), content)
        store.save(plan.scores(asset, _has_failed_fit(plan, asset)), StoredScores(scores.tables, checksums))


def write_cell(plan: Plan, path: Path) -> None:
    """One cell that was asked for by name."""
    cell = cell_at(path)
    cells = _scores(plan, cell.asset).cells if cell and cell.asset in plan.assets else {}
    if cell is None or cell not in cells:
        raise VolgridError(f"{path} is not among the study's cells, or its model failed")
    _write_if_changed(path, cell_bytes(cell, cells[cell]))


def stored_scores(plan: Plan, asset: str) -> StoredScores:
    scores: StoredScores = store.load(plan.scores(asset, _has_failed_fit(plan, asset)))
    return scores


def is_scored(plan: Plan, asset: str) -> bool:
    scores: StoredScores | None = store.find(plan.scores(asset))
    return scores is not None and all(
        (plan.root / name).is_file() and zlib.crc32((plan.root / name).read_bytes()) == checksum
        for name, checksum in scores.cells.items()
    )


def _scores(plan: Plan, asset: str) -> AssetScores:
    return score_asset(plan.study, plan.asset(asset), cache(partial(stored_walk, plan)))


def _has_failed_fit(plan: Plan, scored: str) -> bool:
    series = product(plan.assets_behind(scored), plan.study.estimators)
    tasks = (task for asset, estimator in series for task in tasks_of(plan.study, asset, estimator))
    return plan.has_failed_fits() and any(plan.failure(task).exists() for task in tasks if task in plan.walks)


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        with atomic(path, sync=False) as temporary:
            temporary.write_bytes(content)
