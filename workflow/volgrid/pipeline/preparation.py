"""Read and check a study's data, and store the series that the fits read."""

import hashlib
from pathlib import Path
from typing import Any

import pandas as pd

from volgrid.data.asset import Asset
from volgrid.data.calendar import periods_per_year
from volgrid.data.periods import load_periods
from volgrid.data.rules import check_table
from volgrid.errors import VolgridError
from volgrid.files import atomic, digest, file_digest
from volgrid.pipeline.frames import read_frames, write_frames
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.sources import source_digest
from volgrid.study import StudyFile
from volgrid.times import is_intraday, show_time

TEST_SHARE = 0.2
MIN_TARGETS = 10


def prepare_asset(asset: Asset, settings: StudyFile, plan: Plan) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The asset's periods, read anew only if its files, its settings or the reader changed, and facts about them."""
    paths = [Path(path) for source in (asset, *asset.predictors) for path in source.path]
    hashes = [(path.name, file_digest(path) if path.is_file() else "") for path in paths]
    options = asset.model_dump(mode="json", exclude={"name": True, "path": True, "predictors": {"__all__": {"path"}}})
    stored = plan.store / "periods" / f"{digest(hashes, options, source_digest('volgrid.data.periods'))}.zip"
    if not stored.exists():
        periods, audit = load_periods(asset)
        write_frames(stored, {"periods": periods, "audit": check_table(audit)})
    periods = read_frames(stored, "periods")["periods"]
    times = periods["time"]
    if len(times) < 2:
        raise VolgridError("the history is too short: it has one period")
    test_start = pd.Timestamp(settings.test_start or times.iloc[int((1 - TEST_SHARE) * len(times))])
    return periods, {
        "periods": str(stored),
        "files": hashes,
        "first": show_time(times.iloc[0]),
        "last": show_time(times.iloc[-1]),
        "test_start": show_time(test_start),
        "intraday": is_intraday(times),
        "per_year": asset.periods_per_year or periods_per_year(times.tail(settings.min_train)),
        "per_year_at_start": asset.periods_per_year or periods_per_year(times.head(settings.min_train)),
        "series": {},
    }


def check_targets(series: pd.DataFrame, test_start: str) -> None:
    if (series["time"] >= pd.Timestamp(test_start)).sum() < MIN_TARGETS:
        raise VolgridError(
            f"fewer than {MIN_TARGETS} periods lie after test_start ({test_start}), since the data end on "
            f"{show_time(series['time'].iloc[-1])}; set an earlier test_start"
        )


def store_series(series: pd.DataFrame, plan: Plan) -> str:
    """Store a frame under the digest of its values, and return that."""
    key = digest([(name, hashlib.sha256(values.to_numpy().tobytes()).hexdigest()) for name, values in series.items()])
    if not plan.series(key).exists():
        with atomic(plan.series(key)) as temporary:
            series.to_parquet(temporary, index=False)
    return key
