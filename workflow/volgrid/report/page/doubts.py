"""The assets that failed, are stale or have doubtful prices, and what to do about each."""

import pandas as pd

from volgrid.data.rules import REPAIRS, SHOWN
from volgrid.report.findings import Findings

FAILED, STALE, DOUBTFUL, WARNING = "failed", "stale", "doubtful prices", "warning"
# The gravest first, each with the advice for a notice that has none.
ADVICE = {
    FAILED: "Mend the cause and run the study again, or leave the asset out.",
    STALE: "Update its prices, or leave the asset out.",
    DOUBTFUL: "Check these dates against another source. Correct any that are wrong, or name them in drop_rows.",
    WARNING: "",
}


def doubts_table(findings: Findings) -> pd.DataFrame:
    """The study's notices, without the harmless findings of the data check and the warnings of models not quoted."""
    tables = findings.tables
    warnings = tables["warnings"].assign(text=[notice.text for notice in tables["warnings"]["notice"]])
    is_quoted = warnings.groupby(["asset", "text"])["recommended"].any().to_dict()
    checked = set(zip(tables["audit"]["asset"], tables["audit"]["check"], strict=True))
    failed, rows = set(tables["failures"]["asset"]), []
    for asset, kind, dates, text, advice in tables["notices"].itertuples(index=False):
        state: str | None
        if kind in ("stale", "stopped"):
            state = STALE
        elif (asset, text) in is_quoted:
            state = WARNING if is_quoted[asset, text] else None
        elif (asset, kind) in checked and not advice:
            state = DOUBTFUL if kind in REPAIRS else None
        else:
            state = FAILED if asset in failed else WARNING
        if state:
            latest = "; ".join(dates.split("; ")[-SHOWN:])
            rows.append((asset, state, text, latest, advice or ADVICE[state]))
    rows.sort(key=lambda row: list(ADVICE).index(row[1]))
    return pd.DataFrame(rows, columns=["asset", "state", "text", "dates", "advice"])
