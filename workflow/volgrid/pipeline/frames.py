"""Several tables in one file: a zip of parquet files."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from volgrid.files import atomic


def write_frames(path: Path, frames: Mapping[str, pd.DataFrame]) -> None:
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, frame in frames.items():
            archive.writestr(name, frame.to_parquet(index=False))


def read_frames(path: Path, *names: str) -> dict[str, pd.DataFrame]:
    """Those of the named tables that the file has, or all of them."""
    with zipfile.ZipFile(path) as archive:
        wanted = [name for name in archive.namelist() if name in names or not names]
        return {name: pd.read_parquet(io.BytesIO(archive.read(name))) for name in wanted}


def stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """One table below another. Empty ones are left out, since their columns have no type."""
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)
