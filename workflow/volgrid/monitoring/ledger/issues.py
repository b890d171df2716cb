"""The ledger: every issued forecast, as it was made. A file in it is never changed or deleted."""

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
from volgrid.core.files import atomic
from volgrid.monitoring.ledger.snapshots import SUBJECT_COLUMNS
from volgrid.run.outlook_rows import OUTLOOK_COLUMNS

FORMAT = 2
SERIES = ["asset", "estimator", "model", "symbol", "horizon", "level"]
FIGURES = ["volatility", "low", "high", "var", "es", "var_money"]
ABOUT = ["currency", "recommended", "capital", *SUBJECT_COLUMNS]
# What is issued: an asset or a book, under its symbol.
ISSUED = ["asset", "symbol"]
# A forecast from an origin that was issued before is a revision only if it differs by more than this.
SAME = 1e-4
RECENT_FILES = 10
# A name ends in the start of its file's SHA-256, which covers the footer that Parquet's own checksums do not.
# In format 1 it ends in six random digits.
DIGEST_LENGTH = 12
FILE_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z-(?P<digest>[0-9a-f]+)\.parquet")


def ledger_files(root: Path) -> list[Path]:
    """Oldest first, and without any file that volgrid did not name."""
    folder = root / "ledger"
    if folder.is_symlink() and not folder.exists():
        raise VolgridError(f"{folder} is a link to {folder.readlink()}, which is not there; mount its disk")
    files = {path.name: path for pattern in ("*", "*/*") for path in folder.glob(pattern)}
    return [files[name] for name in sorted(files) if FILE_NAME.fullmatch(name)]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def _read(file: Path, columns: list[str] | None = None) -> pd.DataFrame:
    content, named = file.read_bytes(), file.stem.rpartition("-")[2]
    damaged = VolgridError(f"{file} is not a whole ledger file; restore it from a backup, or move it away")
    if len(named) == DIGEST_LENGTH and named != _digest(content):
        raise damaged
    try:
        names = pq.read_schema(io.BytesIO(content)).names
        present = [name for name in columns or names if name in names]
        rows = pd.read_parquet(io.BytesIO(content), columns=present, page_checksum_verification=True)
        return rows.reindex(columns=columns) if columns else rows
    except (OSError, ValueError, pa.ArrowException) as error:
        raise damaged from error


def issues(root: Path) -> Iterator[pd.DataFrame]:
    """One at a time, oldest first."""
    return map(_read, ledger_files(root))


def read_ledger(root: Path | None) -> pd.DataFrame:
    found = list(issues(root)) if root else []
    return pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=[*OUTLOOK_COLUMNS, "issued_at"])


@dataclass(frozen=True)
class LastIssues:
    """`origins` has each asset's and symbol's newest origin, and `rows` the last issue of each series from it.

    `recent` holds the rows of the last few issues, oldest first, with what they were about. For each asset it reaches
    back to the last origin but one that was not provisional.
    """

    origins: dict[tuple[str, str], pd.Timestamp]
    rows: pd.DataFrame
    recent: pd.DataFrame

    def issued(self, outlook: pd.DataFrame) -> pd.DataFrame:
        """For each row of the outlook, the figures last issued from its origin. `found` is NaN without any."""
        return _matched(outlook, self.rows, [*SERIES, "origin"])

    def before(self, outlook: pd.DataFrame) -> pd.DataFrame:
        """The same from an earlier origin."""
        if self.recent.empty or outlook.empty:
            return _matched(outlook, self.recent, SERIES)
        rows = self.recent.merge(outlook[[*SERIES, "origin"]], on=SERIES, suffixes=("", "_now"))
        rows = rows[rows["origin"] < rows["origin_now"]]
        if "currency" in rows and "currency" in outlook:
            now = rows["asset"].map(outlook.groupby("asset")["currency"].first())
            rows = rows[rows["currency"].fillna("") == now.fillna("")]
        return _matched(outlook, rows, SERIES)

    def headlines(self, estimator: str) -> pd.DataFrame:
        """For each asset or book and each of its recent origins, oldest first, the row that the morning quoted last.

        That is the recommended model's, at the estimator's shortest horizon and lowest level.
        """
        rows = self.recent.reindex(columns=[*SERIES, "origin", *FIGURES, *ABOUT, "provisional"])
        rows = rows.astype({"provisional": bool})
        rows = rows[rows["recommended"].astype(bool) & (rows["estimator"] == estimator)]
        rows = rows.sort_values(["origin", "horizon", "level"], ascending=[True, False, False], kind="stable")
        return rows.drop_duplicates(["asset", "origin"], keep="last")

    def unsettled(
        self, origins: Mapping[str, pd.Timestamp], restated: Mapping[str, pd.Timestamp], estimator: str
    ) -> pd.DataFrame:
        """The `headlines` from before each one's present origin, back to the last that was not provisional.

        An issue was provisional in hindsight if a price that it rested on has been `restated` since, at the time given.
        """
        rows = self.headlines(estimator)
        rows["provisional"] |= pd.to_datetime(rows["origin"]) >= pd.to_datetime(rows["asset"].map(restated))
        rows = rows[pd.to_datetime(rows["origin"]) < pd.to_datetime(rows["asset"].map(origins))]
        settled = rows["origin"].mask(rows["provisional"]).groupby(rows["asset"]).transform("max")
        return rows[~(rows["origin"] < settled)]


def _matched(outlook: pd.DataFrame, rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    columns = [*FIGURES, "provisional"]
    if rows.empty or outlook.empty:
        return pd.DataFrame(np.nan, outlook.index, [*columns, "found"])
    last = rows.drop_duplicates(keys, keep="last")[[*keys, *columns]].assign(found=1.0)
    return outlook[keys].merge(last, how="left", on=keys)[[*columns, "found"]].set_axis(outlook.index)


def latest_issues(root: Path) -> LastIssues:
    files, rows, trail = ledger_files(root), pd.DataFrame(), pd.DataFrame()
    if not files:
        return LastIssues({}, rows, rows)
    for number, file in enumerate(files):
        issue = _read_figures(file)
        rows = pd.concat([rows, issue]) if len(rows) else issue
        rows = rows[rows["origin"] == rows.groupby(ISSUED)["origin"].transform("max")]
        issued = issue[[*ISSUED, "origin", "provisional"]].drop_duplicates().assign(file=number)
        trail = _since_settled(pd.concat([trail, issued], ignore_index=True) if len(trail) else issued)
    last_files, recent = range(len(files))[-RECENT_FILES:], []
    for number in sorted({*last_files, *trail["file"]}):
        issue = _read_figures(files[number], ABOUT)
        is_needed = issue["asset"].isin(trail["asset"][trail["file"] == number]) | (number in last_files)
        recent.append(issue[is_needed])
    return LastIssues(rows.groupby(ISSUED)["origin"].max().to_dict(), rows, pd.concat(recent, ignore_index=True))


def _read_figures(file: Path, further: Sequence[str] = ()) -> pd.DataFrame:
    """Older issues lack the column `provisional`."""
    issue = _read(file, [*SERIES, "origin", *FIGURES, "provisional", *further])
    return issue.assign(provisional=issue["provisional"].eq(True))


def _since_settled(trail: pd.DataFrame) -> pd.DataFrame:
    """Of each asset's issues, those from the last full one before its newest origin on."""
    subjects = [trail[key] for key in ISSUED]
    is_earlier = trail["origin"] < trail["origin"].groupby(subjects).transform("max")
    settled = trail["origin"].where(is_earlier & ~trail["provisional"]).groupby(subjects).transform("max")
    return trail[~(trail["origin"] < settled)]


def new_rows(outlook: pd.DataFrame, issued: pd.DataFrame) -> pd.DataFrame:
    """All rows of each asset and model of which some row was not issued yet, or has been revised."""
    repeated = np.isclose(outlook.reindex(columns=FIGURES), issued[FIGURES], rtol=SAME, atol=0, equal_nan=True).all(
        axis=1
    )
    is_new = ~(issued["found"].notna() & repeated & (issued["provisional"] == outlook["provisional"]))
    return outlook[is_new.groupby([outlook[key] for key in SERIES[:3]]).transform("any")]


def write_issue(root: Path, rows: pd.DataFrame, about: pd.DataFrame, versions: str) -> Path:
    """`about` has further columns, by asset."""
    now = pd.Timestamp.now("UTC")
    rows = rows.assign(issued_at=now, data_hash=rows["asset"].map(about["data_hash"]), versions=versions, format=FORMAT)
    content = rows.join(about.drop(columns="data_hash"), on="asset").to_parquet(index=False, write_page_checksum=True)
    path = root / "ledger" / f"{now:%Y}" / f"{now:%Y%m%dT%H%M%S.%f}Z-{_digest(content)}.parquet"
    with atomic(path) as temporary:
        temporary.write_bytes(content)
    return path
