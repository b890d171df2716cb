"""The ledger: every issued forecast, as it was made. A file in it is never changed or deleted."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.api.outlook import COLUMNS
from volgrid.errors import VolgridError
from volgrid.files import atomic

FORMAT = 1
SERIES = ["asset", "estimator", "model", "horizon", "level"]
FIGURES = ["volatility", "low", "high", "var", "es"]
# A forecast from an origin that was issued before is a revision only if it differs by more than this.
SAME = 1e-4


def ledger_files(root: Path) -> list[Path]:
    """Oldest first."""
    return sorted(root.glob("ledger/**/*.parquet"), key=lambda path: path.name)


def _read(file: Path, columns: list[str] | None = None) -> pd.DataFrame:
    try:
        return pd.read_parquet(file, columns=columns)
    except (OSError, ValueError) as error:
        raise VolgridError(f"{file} is not a whole ledger file; restore it from a backup, or move it away") from error


def read_ledger(root: Path | None) -> pd.DataFrame:
    issues = [_read(file) for file in ledger_files(root)] if root else []
    return pd.concat(issues, ignore_index=True) if issues else pd.DataFrame(columns=[*COLUMNS, "issued_at"])


def earlier_issues(root: Path, outlook: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For each row of the outlook: the latest issue from the same origin, and the latest from an earlier one."""
    wanted = outlook.set_index(SERIES)["origin"]
    same, before = (pd.DataFrame(np.nan, wanted.index, [*FIGURES, "found"]) for _ in range(2))
    for file in reversed(ledger_files(root)):
        issue = _read(file, [*SERIES, "origin", *FIGURES]).drop_duplicates(SERIES, keep="last").set_index(SERIES)
        issue = issue.assign(found=1.0).reindex(wanted.index)
        for table, matches in ((same, issue["origin"] == wanted), (before, issue["origin"] < wanted)):
            rows = matches & table["found"].isna()
            table[rows] = issue.loc[rows, table.columns]
        if before["found"].notna().all():
            break
    return same.reset_index(drop=True), before.reset_index(drop=True)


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
