"""Read one asset's prices."""

import pandas as pd

from volgrid.errors import VolgridError
from volgrid.io.data_check import DataCheck
from volgrid.io.offers import choices
from volgrid.io.reader import read_panel
from volgrid.io.source import Source


def read_table(source: Source, check: DataCheck) -> pd.DataFrame:
    """`time` and the number columns that the files have. Daily times are dates; intraday ones may have a zone."""
    panel = read_panel(source)
    if len(panel) > 1:
        raise VolgridError(
            f"{', '.join(source.path)}: the data hold several tickers; choose one with "
            f"{choices('symbol', list(filter(None, panel)))}, or take them all in a study with `symbols: all`. "
            "If these are no tickers, name the close with `columns`"
        )
    [part] = panel.values()
    if part.table is None:
        raise VolgridError(part.fault)
    for rule, findings in part.check.found.items():
        check.note(rule, findings)
    check.clues += part.check.clues
    return part.table
