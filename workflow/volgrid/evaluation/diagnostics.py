"""Tables from the records that the harness keeps of each fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from volgrid.evaluation.accuracy import Tables

Record = Mapping[str, Any]
MAX_PARAMETER_ROWS = 250


def fit_tables(fits: Sequence[Record], times: pd.Series, horizons: Sequence[int]) -> Tables:
    """From the fits of one model on one series, one for each seed."""
    refits = [record for fit in fits for record in fit["records"]]
    summary = {
        "refits": sum(fit["refits"] for fit in fits),
        "failed_fits": sum(not record["converged"] for record in refits),
        "cpu_seconds": sum(fit["cpu_seconds"] for fit in fits),
        "note": " ".join(sorted({record["note"] for record in refits})).strip(),
    }
    yield "fits", pd.DataFrame([summary])
    records = fits[0]["records"]
    shown = records[:: len(records) // MAX_PARAMETER_ROWS + 1]
    rows = [(times[r["row"]], name, value) for r in shown for name, value in r["parameters"].items()]
    yield "parameters", pd.DataFrame(rows, columns=["time", "parameter", "value"])
    curves = [
        (horizon, part, epoch, losses[horizon - 1])
        for part, epochs in (records[0]["curves"] if records else {}).items()
        for epoch, losses in enumerate(epochs, 1)
        for horizon in horizons
    ]
    yield "learning_curves", pd.DataFrame(curves, columns=["horizon", "part", "epoch", "loss"])


def train_qlike(fits: Sequence[Record], times: pd.Series, test_start: pd.Timestamp, target: str, horizon: int) -> float:
    """The in-sample QLIKE of the last fit before the test period that recorded one, averaged over seeds."""
    values = []
    for fit in fits:
        recorded = [record for record in fit["records"] if "in_sample" in record]
        before = [record for record in recorded if times[record["row"]] < test_start] or recorded[:1]
        values.append(before[-1]["in_sample"][target][horizon - 1] if before else np.nan)
    return float(np.mean(values))
