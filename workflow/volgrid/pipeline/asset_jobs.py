"""The jobs that score a shard of assets or a portfolio, and the reading of their outputs."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from volgrid.core.files import digest
from volgrid.data.facts import AssetFacts
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.slices import CellKey
from volgrid.evaluation.tables import Topic
from volgrid.pipeline import store
from volgrid.pipeline.forecast_files import ForecastFolders
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.results.result_files import cell_path, history_path, read_cell, write_cells, write_histories
from volgrid.results.scores import Scores, score

# In an output: for each asset, a digest of what its results rest on, and the names of their files.
INDEX = ".assets.json"


def facts_digest(facts: AssetFacts) -> str:
    """Of all that is known of an asset, but for the files that it came from."""
    return digest(repr(replace(facts, files={})))


def score_shard(
    stored: StoredStudy, topic: Topic, assets: Sequence[str], forecasts: Sequence[str], recipe: str, output: str
) -> None:
    """Make one topic's tables for each asset. `recipe` is a digest of the code and settings behind them.

    An asset whose forecasts and prices are as in an earlier output of this rule keeps its files from there.
    """
    folders = ForecastFolders(stored.study, forecasts)
    run, earlier, index = folders.run(stored), _earlier_results(Path(output).parent), {}
    with store.new_folder(Path(output)) as folder:
        for asset in assets:
            key = digest(recipe, facts_digest(stored.data.assets[asset]), folders.digests_of(asset))
            source, files = earlier.get(key, (None, {}))
            if source and store.holds(source, files):
                for name in files:
                    store.link(source / name, folder / name)
                index[key] = list(files)
            else:
                index[key] = _write(score(run, asset, backtest=True, topics=[topic]), asset, folder)
        (folder / INDEX).write_text(json.dumps(index))


def score_portfolio(stored: StoredStudy, name: str, forecasts: Sequence[str], output: str) -> None:
    run = ForecastFolders(stored.study, forecasts).run(stored)
    with store.new_folder(Path(output)) as folder:
        _write(score(run, name, backtest=True), name, folder)


def _write(scores: Scores, name: str, folder: Path) -> list[str]:
    """Returns the names of the files."""
    write_cells(scores.cells.items(), folder)
    write_histories(scores.histories, folder)
    store.save(folder / store.PRIVATE / name, Scores(scores.tables))
    histories = [history_path(name)] if scores.histories else []
    return [*map(cell_path, scores.cells), *histories, f"{store.PRIVATE}/{name}"]


def _earlier_results(rule_folder: Path) -> dict[str, tuple[Path, dict[str, str]]]:
    """By key: the output that holds an asset's results, and the digest of each of their files."""
    found = {}
    for folder in rule_folder.glob("[!.]*"):
        with suppress(OSError, ValueError, KeyError):
            digests = store.contents(folder)
            for key, names in json.loads((folder / INDEX).read_bytes()).items():
                found[key] = folder, {name: digests[name] for name in names}
    return found


class ScoreFolders:
    """Reads outputs of these jobs, one asset at a time. Each lies in a folder named after its topic."""

    def __init__(self, stored: StoredStudy, folders: Iterable[str | Path]) -> None:
        self._folders: dict[str, dict[str, Path]] = {
            name: {} for name in [*stored.data.assets, *stored.data.portfolios]
        }
        for folder in map(Path, folders):
            topic = "risk" if folder.parent.name == "portfolios" else folder.parent.name
            for file in (folder / store.PRIVATE).iterdir():
                self._folders[file.name][topic] = folder

    def __iter__(self) -> Iterator[Scores]:
        """In the study's order of assets and portfolios."""
        return (self.of(name, topic) for name, by_topic in self._folders.items() for topic in by_topic)

    def of(self, name: str, topic: str) -> Scores:
        folder = self._folders[name].get(topic)
        return store.load(folder / store.PRIVATE / name) if folder else Scores({})

    def cell(self, asset: str, estimator: str, horizon: int, model: str) -> Columns | None:
        folder = self._folders[asset].get("losses")
        path = folder and folder / cell_path(CellKey(asset, estimator, horizon, model))
        return read_cell(path) if path and path.is_file() else None
