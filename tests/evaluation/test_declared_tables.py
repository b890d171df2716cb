"""Every table and column is declared with its type, and CSV files are read back by those declarations."""

from fnmatch import fnmatchcase

import pandas as pd
import pytest
from pandas.api.types import infer_dtype
from simulation import garch_bars

import volgrid
from volgrid.evaluation.tables import TABLES, declaration_of
from volgrid.results.result_files import read_table

# The names that pandas gives to the values of each declared type.
PANDAS_TYPES = {
    "text": {"string"},
    "time": {"datetime64"},
    "integer": {"integer"},
    "number": {"floating", "integer"},
    "flag": {"boolean"},
}


def test_a_backtest_yields_only_declared_tables_and_columns_of_the_declared_types():
    prices = pd.concat(garch_bars(900, seed)[["time", "close"]].assign(symbol=name) for seed, name in enumerate("AB"))
    results = volgrid.backtest(
        prices,
        models=["har_x", "har", {"name": "tuned", "kind": "ewma", "candidates": [{"decay": 0.9}, {"decay": 0.97}]}],
        min_train=200,
        horizons=[1, 5],
        test_losses=["qlike", {"patton": -1}],
        predictors=[{"name": "other", "path": garch_bars(900, 2)[["time", "close"]]}],
        regimes=[{"name": "late", "start": f"{prices['time'].iloc[500]:%F}"}],
        variants=[{"name": "rolling", "window": 300}],
        portfolios=[{"name": "both", "weights": {"A": 0.6, "B": 0.4}, "correlations": ["constant"]}],
    )
    tables = results.tables | {"outlook": results.outlook}
    assert tables.keys() >= {"portfolio_risk", "stress", "regimes", "robustness", "importance", "other_rankings"}
    unpublished = (name for name, table in TABLES.items() if not table.files)
    tables |= {name: rows for name in unpublished if (rows := results.findings.load_long_table("A", name)) is not None}
    for name, table in tables.items():
        declared_types = declaration_of(name).column_types
        for column, values in table.items():
            kinds = [kind for pattern, kind in declared_types.items() if fnmatchcase(column, pattern)]
            assert len(kinds) == 1, (name, column)
            assert values.isna().all() or infer_dtype(values) in PANDAS_TYPES[kinds[0]], (name, column)


def test_an_undeclared_table_is_an_error():
    with pytest.raises(LookupError, match="'loses' is not declared"):
        declaration_of("loses")


def test_a_name_of_digits_stays_text_in_every_declared_column(tmp_path):
    (tmp_path / "nested.csv").write_text("small,large\n007,1e3\n")
    (tmp_path / "regime_winners.csv").write_text("best_classical\n007\n")
    assert read_table(tmp_path / "nested.csv").iloc[0].tolist() == ["007", "1e3"]
    assert read_table(tmp_path / "regime_winners.csv").iloc[0].tolist() == ["007"]


@pytest.mark.parametrize("name", ["rankings", "outlook_rankings", "my_notes"])
def test_a_current_an_old_and_a_users_table_are_read_and_saved_alike(tmp_path, name):
    file = tmp_path / "tables" / f"{name}.csv"
    file.parent.mkdir()
    file.write_text("asset,model,origin,note,metric,undeclared\n000001,NA,2020-01-02,,1.5,3\n")
    saved = volgrid.load(tmp_path).save(tmp_path / "saved")
    row = read_table(saved / "tables" / file.name).iloc[0]
    assert row.tolist() == ["000001", "NA", pd.Timestamp("2020-01-02"), "", 1.5, 3]
