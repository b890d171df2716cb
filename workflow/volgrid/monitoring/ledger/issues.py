"""Read and write the ledger, which keeps every forecast that `volgrid update` has issued.

An *issue* is one update's new rows of the outlook. It is one Parquet file under `results/<name>/ledger/<year>/`, and
is never changed or deleted. docs/updates.md describes the columns.
"""

import hashlib
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from volgrid.core.errors import VolgridError
from volgrid.core.files import atomic_path
from volgrid.monitoring.ledger.snapshots import SNAPSHOT_COLUMNS
from volgrid.run.outlook_rows import OUTLOOK_COLUMNS

FORMAT = 2
# The columns that identify one series of forecasts from issue to issue. A portfolio's name stands in `asset`.
SERIES_KEYS = ["asset", "estimator", "model", "symbol", "horizon", "level"]
# An asset's name can pass to another symbol, so it takes both to identify what was forecast.
ASSET_KEYS = ["asset", "symbol"]
RISK_FIGURES = ["volatility", "low", "high", "var", "es", "var_money"]
# The further columns that the next morning's checks need.
CONTEXT_COLUMNS = ["currency", "recommended", "capital", *SNAPSHOT_COLUMNS]
# A forecast from an origin that was issued before is a revision only if it differs by more than this share.
REVISION_TOLERANCE = 1e-4
# The last so many issues are read whole, which is about two weeks of mornings.
RECENT_ISSUES = 10
# A file's name ends in the start of its SHA-256, which covers the footer that Parquet's own checksums do not.
# In format 1 it ends in six random digits.
DIGEST_LENGTH = 12
FILE_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z-(?P<digest>[0-9a-f]+)\.parquet")


def ledger_files(root: Path) -> list[Path]:
    """List the issues in a results folder, oldest first. Files that volgrid did not name are ignored."""
    folder = root / "ledger"
    if folder.is_symlink() and not folder.exists():
        raise VolgridError(f"{folder} is a link to {folder.readlink()}, which is not there; mount its disk")
    files = {path.name: path for pattern in ("*", "*/*") for path in folder.glob(pattern)}
    return [files[name] for name in sorted(files) if FILE_NAME.fullmatch(name)]


def _short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def _read_issue(file: Path, columns: list[str] | None = None) -> pd.DataFrame:
    """Read one issue and verify its checksums. Any of the `columns` that an older issue lacks are NaN."""
    content = file.read_bytes()
    stated_digest = file.stem.rpartition("-")[2]
    damaged = VolgridError(f"{file} is not a whole ledger file; restore it from a backup, or move it away")
    if len(stated_digest) == DIGEST_LENGTH and stated_digest != _short_digest(content):
        raise damaged
    try:
        stored_columns = pq.read_schema(io.BytesIO(content)).names
        present = [name for name in columns or stored_columns if name in stored_columns]
        rows = pd.read_parquet(io.BytesIO(content), columns=present, page_checksum_verification=True)
        return rows.reindex(columns=columns) if columns else rows
    except (OSError, ValueError, pa.ArrowException) as error:
        raise damaged from error


def read_issues(root: Path) -> Iterator[pd.DataFrame]:
    """Read the issues one at a time, oldest first."""
    return map(_read_issue, ledger_files(root))


def read_ledger(root: Path | None) -> pd.DataFrame:
    """Read all issues into one table, which is empty without a results folder."""
    tables = list(read_issues(root)) if root else []
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=[*OUTLOOK_COLUMNS, "issued_at"])


@dataclass(frozen=True)
class RecentIssues:
    """The end of the ledger, which is all that an update needs of it.

    Attributes
    ----------
    last_origins
        The newest origin that was issued, by asset and symbol.
    last_rows
        The rows that were issued from those origins, oldest first.
    recent_rows
        The rows of the last few issues, oldest first, with their position snapshots. For each asset they reach back
        at least to its last issue that was not provisional and is not from its newest origin.
    """

    last_origins: dict[tuple[str, str], pd.Timestamp]
    last_rows: pd.DataFrame
    recent_rows: pd.DataFrame

    def from_same_origin(self, outlook: pd.DataFrame) -> pd.DataFrame:
        """For each row of the outlook, give the figures that were last issued from its own origin."""
        return _last_matching_figures(outlook, self.last_rows, [*SERIES_KEYS, "origin"])

    def from_earlier_origin(self, outlook: pd.DataFrame) -> pd.DataFrame:
        """For each row of the outlook, give the figures last issued from an earlier origin, in the same currency."""
        if self.recent_rows.empty or outlook.empty:
            return _last_matching_figures(outlook, self.recent_rows, SERIES_KEYS)
        rows = self.recent_rows.merge(outlook[[*SERIES_KEYS, "origin"]], on=SERIES_KEYS, suffixes=("", "_today"))
        rows = rows[rows["origin"] < rows["origin_today"]]
        if "currency" in rows and "currency" in outlook:
            currency_today = rows["asset"].map(outlook.groupby("asset")["currency"].first())
            rows = rows[rows["currency"].fillna("") == currency_today.fillna("")]
        return _last_matching_figures(outlook, rows, SERIES_KEYS)

    def headlines(self, estimator: str) -> pd.DataFrame:
        """Give the row that `volgrid update` printed for each asset or portfolio and recent origin, oldest first.

        That is the recommended model's row, at the estimator's shortest horizon and lowest VaR level.
        """
        rows = self.recent_rows.reindex(
            columns=[*SERIES_KEYS, "origin", *RISK_FIGURES, *CONTEXT_COLUMNS, "provisional"]
        ).astype({"provisional": bool})
        rows = rows[rows["recommended"].astype(bool) & (rows["estimator"] == estimator)]
        rows = rows.sort_values(["origin", "horizon", "level"], ascending=[True, False, False], kind="stable")
        return rows.drop_duplicates(["asset", "origin"], keep="last")

    def awaiting_outcome(
        self, origins: Mapping[str, pd.Timestamp], restated: Mapping[str, pd.Timestamp], estimator: str
    ) -> pd.DataFrame:
        """Give the headlines whose profit or loss must be reported today.

        For each asset these are from before today's origin, back to the last that was not provisional. An issue also
        counts as provisional if it used a price that has changed since. `restated` has each asset's first such time.
        """
        rows = self.headlines(estimator)
        rows["provisional"] |= pd.to_datetime(rows["origin"]) >= pd.to_datetime(rows["asset"].map(restated))
        rows = rows[pd.to_datetime(rows["origin"]) < pd.to_datetime(rows["asset"].map(origins))]
        last_final_origin = rows["origin"].mask(rows["provisional"]).groupby(rows["asset"]).transform("max")
        return rows[~(rows["origin"] < last_final_origin)]


def _last_matching_figures(outlook: pd.DataFrame, issued: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Align with the outlook the last `issued` row that has the same keys. `was_issued` is NaN where none has."""
    columns = [*RISK_FIGURES, "provisional"]
    if issued.empty or outlook.empty:
        return pd.DataFrame(np.nan, outlook.index, [*columns, "was_issued"])
    last = issued.drop_duplicates(keys, keep="last")[[*keys, *columns]].assign(was_issued=1.0)
    return outlook[keys].merge(last, how="left", on=keys)[[*columns, "was_issued"]].set_axis(outlook.index)


def read_recent_issues(root: Path) -> RecentIssues:
    """Read the end of a ledger, with one issue in memory at a time.

    A first pass over all files finds the newest origins and the files that still matter. A second reads those in full.
    """
    files = ledger_files(root)
    last_rows = open_issues = pd.DataFrame()
    if not files:
        return RecentIssues({}, last_rows, last_rows)
    for number, file in enumerate(files):
        issue = _read_figures(file)
        last_rows = pd.concat([last_rows, issue]) if len(last_rows) else issue
        last_rows = last_rows[last_rows["origin"] == last_rows.groupby(ASSET_KEYS)["origin"].transform("max")]
        entries = issue[[*ASSET_KEYS, "origin", "provisional"]].drop_duplicates().assign(file=number)
        open_issues = _since_last_final(
            pd.concat([open_issues, entries], ignore_index=True) if len(open_issues) else entries
        )
    last_numbers = range(len(files))[-RECENT_ISSUES:]
    recent = []
    for number in sorted({*last_numbers, *open_issues["file"]}):
        issue = _read_figures(files[number], CONTEXT_COLUMNS)
        open_assets = open_issues["asset"][open_issues["file"] == number]
        recent.append(issue[issue["asset"].isin(open_assets) | (number in last_numbers)])
    last_origins = last_rows.groupby(ASSET_KEYS)["origin"].max().to_dict()
    return RecentIssues(last_origins, last_rows, pd.concat(recent, ignore_index=True))


def _read_figures(file: Path, further_columns: Sequence[str] = ()) -> pd.DataFrame:
    issue = _read_issue(file, [*SERIES_KEYS, "origin", *RISK_FIGURES, "provisional", *further_columns])
    # Older issues lack this column, and were never provisional.
    return issue.assign(provisional=issue["provisional"].eq(True))


def _since_last_final(entries: pd.DataFrame) -> pd.DataFrame:
    """Keep each asset's entries from its last final (not provisional) one before its newest origin."""
    assets = [entries[key] for key in ASSET_KEYS]
    is_earlier = entries["origin"] < entries["origin"].groupby(assets).transform("max")
    last_final_origin = entries["origin"].where(is_earlier & ~entries["provisional"]).groupby(assets).transform("max")
    return entries[~(entries["origin"] < last_final_origin)]


def rows_to_issue(outlook: pd.DataFrame, recent: RecentIssues) -> pd.DataFrame:
    """Select all of the outlook's rows for each asset, estimator and model that has a new or revised row."""
    issued = recent.from_same_origin(outlook)
    is_same = np.isclose(
        outlook.reindex(columns=RISK_FIGURES), issued[RISK_FIGURES], rtol=REVISION_TOLERANCE, atol=0, equal_nan=True
    ).all(axis=1)
    is_new = ~(issued["was_issued"].notna() & is_same & (issued["provisional"] == outlook["provisional"]))
    return outlook[is_new.groupby([outlook["asset"], outlook["estimator"], outlook["model"]]).transform("any")]


def write_issue(root: Path, rows: pd.DataFrame, snapshots: pd.DataFrame, versions: str) -> Path:
    """Add an issue to the ledger. `snapshots` has the `data_hash` and the snapshot's columns, indexed by asset."""
    issued_at = pd.Timestamp.now("UTC")
    rows = rows.assign(
        issued_at=issued_at, data_hash=rows["asset"].map(snapshots["data_hash"]), versions=versions, format=FORMAT
    ).join(snapshots.drop(columns="data_hash"), on="asset")
    content = rows.to_parquet(index=False, write_page_checksum=True)
    path = root / "ledger" / f"{issued_at:%Y}" / f"{issued_at:%Y%m%dT%H%M%S.%f}Z-{_short_digest(content)}.parquet"
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
    return path
