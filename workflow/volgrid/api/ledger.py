"""The ledger: every issued forecast, as it was made. A file in it is never changed or deleted."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from volgrid.api.outlook import COLUMNS
from volgrid.errors import VolgridError
from volgrid.files import atomic

FORMAT = 1
SERIES = ["asset", "estimator", "model", "symbol", "horizon", "level"]
FIGURES = ["volatility", "low", "high", "var", "es"]
# A forecast from an origin that was issued before is a revision only if it differs by more than this.
SAME = 1e-4
RECENT_FILES = 10


def ledger_files(root: Path) -> list[Path]:
    """Oldest first."""
    return sorted(root.glob("ledger/**/*.parquet"), key=lambda path: path.name)


def _read(file: Path, filters: list[Any] | None = None) -> pd.DataFrame:
    try:
        return pd.read_parquet(file, filters=filters)
    except (OSError, ValueError) as error:
        raise VolgridError(f"{file} is not a whole ledger file; restore it from a backup, or move it away") from error


def read_ledger(root: Path | None) -> pd.DataFrame:
    issues = [_read(file) for file in ledger_files(root)] if root else []
    return pd.concat(issues, ignore_index=True) if issues else pd.DataFrame(columns=[*COLUMNS, "issued_at"])


def earlier_issues(root: Path, outlook: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For each row of the outlook: the latest issue from the same origin, and a recent one from an earlier origin."""
    files, wanted = ledger_files(root), outlook[[*SERIES, "origin"]]
    origins = [("origin", "in", list(outlook["origin"].unique()))]
    same = _latest(wanted, [_read(file, origins) for file in files if len(outlook)], lambda rows: rows == 0)
    return same, _latest(wanted, map(_read, files[-RECENT_FILES:]), lambda rows: rows < 0)


def _latest(
    wanted: pd.DataFrame, issues: Iterable[pd.DataFrame], matches: Callable[[pd.Series], pd.Series]
) -> pd.DataFrame:
    """`matches` picks among issues by the seconds from the wanted origin to theirs. `found` is NaN without one."""
    filled = [issue[[*SERIES, "origin", *FIGURES]] for issue in issues if len(issue)]
    if not filled or wanted.empty:
        return pd.DataFrame(np.nan, wanted.index, [*FIGURES, "found"])
    rows = pd.concat(filled).merge(wanted, on=SERIES, suffixes=("", "_wanted"))
    rows = rows[matches((rows["origin"] - rows["origin_wanted"]).dt.total_seconds())].drop_duplicates(
        SERIES, keep="last"
    )
    return wanted[SERIES].merge(rows.assign(found=1.0), how="left", on=SERIES)[[*FIGURES, "found"]]


def new_rows(outlook: pd.DataFrame, same: pd.DataFrame) -> pd.DataFrame:
    """All rows of each asset and model of which some row was not issued yet, or has been revised."""
    repeated = np.isclose(outlook[FIGURES], same[FIGURES], rtol=SAME, atol=0, equal_nan=True).all(axis=1)
    is_new = ~(same["found"].notna() & repeated)
    return outlook[is_new.groupby([outlook[key] for key in SERIES[:3]]).transform("any")]


def write_issue(root: Path, rows: pd.DataFrame, data_hashes: Mapping[str, str], versions: str) -> Path:
    now = pd.Timestamp.now("UTC")
    rows = rows.assign(issued_at=now, data_hash=rows["asset"].map(data_hashes), versions=versions, format=FORMAT)
    path = root / "ledger" / f"{now:%Y}" / f"{now:%Y%m%dT%H%M%S.%f}Z-{os.urandom(3).hex()}.parquet"
    # It is written outside the ledger, so that a kill leaves nothing there but whole files.
    with atomic(path, root) as temporary:
        rows.to_parquet(temporary, index=False)
    return path
