"""Failures and warnings in a few lines."""

import re

import pandas as pd

from volgrid.report.wording import listing

SHOWN = 20


def failure_lines(failures: pd.DataFrame) -> list[str]:
    """One line for each reason, with the assets, estimators and models that it costs."""
    lines = []
    for reason, rows in failures.groupby("reason", sort=False):
        assets, estimators, models = (listing(rows[name].unique()) for name in ("asset", "estimator", "model"))
        lines.append(f"{assets} ({models}; {estimators}): {reason}")
    return lines[:SHOWN] + [f"... and {len(lines) - SHOWN} more reasons"] * (len(lines) > SHOWN)


def warning_lines(outlook: pd.DataFrame) -> list[str]:
    """One line for each sentence in the `warnings` of the recommended rows, with the assets that it is about."""
    assets: dict[str, dict[str, None]] = {}
    for asset, text in outlook.loc[outlook["recommended"].astype(bool), ["asset", "warnings"]].drop_duplicates().values:
        for sentence in filter(None, re.split(r"(?<=\.) ", text)):
            assets.setdefault(sentence, {})[asset] = None
    lines = [f"{listing(names)}: {sentence}" for sentence, names in assets.items()]
    return lines[:SHOWN] + [f"... and {len(lines) - SHOWN} more in outlook.csv"] * (len(lines) > SHOWN)
