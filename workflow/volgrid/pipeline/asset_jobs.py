"""The work of the rules that score a shard (a group of assets) or a portfolio, and the reading of their outputs.

A scoring job makes the tables of one topic, such as the losses or the risk backtests, from the stored forecasts. Its
output folder has each asset's tables as a pickle under `.private/`, which later jobs stack through `ScoreFolders`.
Depending on the topic, it also has parquet files to publish: the cells (one model's forecasts of one asset, estimator
and horizon, with their outcomes), or the risk histories.
"""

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

# This file of a shard's output maps a digest of each asset's inputs to the names of that asset's files.
ASSET_INDEX = ".assets.json"


def facts_digest(facts: AssetFacts) -> str:
    """Return a digest of all that is known of an asset, except for the files that it was read from."""
    return digest(repr(replace(facts, files={})))


def score_shard(
    stored: StoredStudy,
    topic: Topic,
    assets: Sequence[str],
    forecast_folders: Sequence[str],
    scoring_digest: str,
    output: str,
) -> None:
    """Make one topic's tables for each of these assets, from the outputs of their forecasting jobs.

    `scoring_digest` covers the code and the settings behind the tables. An asset whose inputs are the same as in an
    earlier output of this rule is not scored again, and gets links to its files there.
    """
    folders = ForecastFolders(stored.study, forecast_folders)
    earlier_results = _earlier_results(Path(output).parent)
    index = {}
    with store.new_folder(output) as folder:
        for asset in assets:
            key = digest(scoring_digest, facts_digest(stored.data.assets[asset]), folders.digests_of(asset))
            earlier_output, files = earlier_results.get(key, (None, {}))
            if earlier_output and store.has_files(earlier_output, files):
                for name in files:
                    store.link(earlier_output / name, folder / name)
                index[key] = list(files)
            else:
                scores = score(folders.build_run(stored), asset, backtest=True, topics=[topic])
                index[key] = _write_scores(scores, asset, folder)
        (folder / ASSET_INDEX).write_text(json.dumps(index))


def score_portfolio(stored: StoredStudy, name: str, forecast_folders: Sequence[str], output: str) -> None:
    """Make all the tables of one portfolio, from the outputs of its assets' forecasting jobs."""
    run = ForecastFolders(stored.study, forecast_folders).build_run(stored)
    with store.new_folder(output) as folder:
        _write_scores(score(run, name, backtest=True), name, folder)


def _write_scores(scores: Scores, name: str, folder: Path) -> list[str]:
    """Write the scores of one asset or portfolio, and return the files' paths inside the folder."""
    write_cells(scores.cells.items(), folder)
    write_histories(scores.histories, folder)
    store.save(folder / store.PRIVATE / name, Scores(scores.tables))
    histories = [history_path(name)] if scores.histories else []
    return [*map(cell_path, scores.cells), *histories, f"{store.PRIVATE}/{name}"]


def _earlier_results(rule_folder: Path) -> dict[str, tuple[Path, dict[str, str]]]:
    """Return, by the digest of an asset's inputs, the output that holds its results and the digests of their files."""
    results = {}
    for output in rule_folder.glob("[!.]*"):
        with suppress(OSError, ValueError, KeyError):  # A damaged output is passed over.
            digests = store.listed_digests(output)
            for key, names in json.loads((output / ASSET_INDEX).read_bytes()).items():
                results[key] = output, {name: digests[name] for name in names}
    return results


class ScoreFolders:
    """Reads the outputs of scoring jobs, one asset or portfolio at a time.

    An output's topic is the name of its parent folder. A portfolio's tables count as the topic "risk".
    """

    def __init__(self, stored: StoredStudy, folders: Iterable[str | Path]) -> None:
        # The output folder by asset or portfolio, and then by topic.
        self._folders: dict[str, dict[str, Path]] = {
            name: {} for name in [*stored.data.assets, *stored.data.portfolios]
        }
        for folder in map(Path, folders):
            topic = "risk" if folder.parent.name == "portfolios" else folder.parent.name
            for file in (folder / store.PRIVATE).iterdir():
                self._folders[file.name][topic] = folder

    def __iter__(self) -> Iterator[Scores]:
        """Yield the scores of every topic, in the study's order of assets and portfolios."""
        return (self.load(name, topic) for name, by_topic in self._folders.items() for topic in by_topic)

    def load(self, name: str, topic: str) -> Scores:
        """Return one topic's tables of an asset or a portfolio. The result is empty if no folder has them."""
        folder = self._folders[name].get(topic)
        return store.load(folder / store.PRIVATE / name) if folder else Scores({})

    def cell(self, asset: str, estimator: str, horizon: int, model: str) -> Columns | None:
        """Return one model's forecasts with their outcomes, or None if it made none."""
        folder = self._folders[asset].get("losses")
        path = folder and folder / cell_path(CellKey(asset, estimator, horizon, model))
        return read_cell(path) if path and path.is_file() else None
