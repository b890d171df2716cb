"""Tables from the records that the harness keeps of each fit."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd
from scipy.special import ndtr

from volgrid.engine.walk import Walk
from volgrid.evaluation.columns import Columns, Tables, from_rows
from volgrid.models.base import Coefficient

MAX_PARAMETER_ROWS = 250


def fit_tables(walks: Sequence[Walk], times: pd.Series, horizons: Sequence[int]) -> Tables:
    """From the walks of one model on one series, one for each seed."""
    refits = [record for walk in walks for record in walk.records]
    summary = {
        "refits": sum(walk.refits for walk in walks),
        "failed_fits": sum(not record.converged for record in refits),
        "cpu_seconds": sum(walk.cpu_seconds for walk in walks),
        "note": " ".join(sorted({record.note for record in refits})).strip(),
    }
    yield "fits", from_rows([summary])
    records, when = walks[0].records, times.to_numpy()
    parameters = [
        {"time": when[record.row], "parameter": name, "value": value}
        for record in records[:: len(records) // MAX_PARAMETER_ROWS + 1]
        for name, value in record.parameters.items()
    ]
    yield "parameters", from_rows(parameters, ["time", "parameter", "value"])
    curves = [
        {"horizon": horizon, "part": part, "epoch": epoch, "loss": losses[horizon - 1]}
        for part, epochs in (records[0].curves if records else {}).items()
        for epoch, losses in enumerate(epochs, 1)
        for horizon in horizons
    ]
    yield "learning_curves", from_rows(curves, ["horizon", "part", "epoch", "loss"])


def coefficient_columns(coefficients: Sequence[Coefficient], periods: int) -> Columns:
    """The p-value is two-sided, of a coefficient of zero."""
    columns = from_rows([asdict(c) for c in coefficients], ["parameter", "estimate", "standard_error"])
    errors = np.array(columns["standard_error"], dtype=float)
    scores = np.array(columns["estimate"], dtype=float) / np.where(errors > 0, errors, np.nan)
    return columns | {"p_value": 2 * ndtr(-np.abs(scores)), "n": np.full(len(errors), periods)}


def train_qlike(walks: Sequence[Walk], first_test_row: int, target: str, horizon: int) -> float:
    """The in-sample QLIKE of the last fit before the test period that recorded one, averaged over seeds."""
    values = []
    for walk in walks:
        recorded = [record for record in walk.records if record.in_sample]
        before = [record for record in recorded if record.row < first_test_row] or recorded[:1]
        values.append(before[-1].in_sample[target][horizon - 1] if before else np.nan)
    return float(np.mean(values))
