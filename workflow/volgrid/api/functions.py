"""The functions of `import volgrid`. They run the same code as the commands, in memory, and write no file."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pandas as pd

from volgrid.api.arguments import DEFAULT_MODEL, AnyModel, Prices, prepare, prepare_forecast
from volgrid.core.errors import VolgridError, VolgridWarning
from volgrid.core.settings import as_list, to_valid_name
from volgrid.core.wording import printable
from volgrid.evaluation.tables import declaration_of
from volgrid.io.reader import read_panel, to_long_frame
from volgrid.io.source import Source
from volgrid.portfolio.tables.portfolio_tables import joint_covariance
from volgrid.results.in_memory import all_scores, for_each_asset
from volgrid.results.scores import Scores, aggregate, build_findings, failure_lines
from volgrid.results.study_results import Results
from volgrid.run.study_run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# More panels than this cannot be read in one figure.
MAX_PLOTTED_ASSETS = 24

FilePath: TypeAlias = str | os.PathLike[str]
Date: TypeAlias = str | date
# A list of entries as in a study file, such as [{"name": "vix", "path": frame}].
Entries: TypeAlias = Sequence[Mapping[str, Any]]


def read(
    path: FilePath | Sequence[FilePath],
    *,
    columns: Mapping[str, str | int] | Sequence[str] | None = None,
    date_format: str | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | int | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Read a price file as a vendor or a spreadsheet wrote it.

    The layout, the separator and the spelling of dates and numbers are detected. If the file is ambiguous, the error
    names the setting that settles it. The prices are not cleaned: `forecast` and `backtest` do that.

    Parameters
    ----------
    path
        A CSV, Excel or Parquet file of one or many symbols, or several parts of one series.
    columns
        The header of each role that is not recognised, such as ``{"close": "Last"}``. For a file without a header,
        a list of the roles in order.
    date_format
        The `strptime` format of the dates, such as ``"%d/%m/%Y"``.
    decimal
        The decimal mark.
    sheet
        The sheet of a workbook.
    **settings
        Any other key under "Files" in docs/settings.md.

    Returns
    -------
    pandas.DataFrame
        A row for each symbol and time, with the columns `symbol`, `time` and the prices that the file has.

    Raises
    ------
    VolgridError
        If the file cannot be read. If only some symbols cannot, a `VolgridWarning` names them.

    Examples
    --------
    >>> import pathlib, volgrid
    >>> _ = pathlib.Path("dax.csv").write_text("Datum;Schluss\\n27.06.2024;18.210,55\\n28.06.2024;18.235,45\\n")
    >>> volgrid.read("dax.csv")
      symbol       time     close
    0    dax 2024-06-27  18210.55
    1    dax 2024-06-28  18235.45
    """
    paths = [os.path.expanduser(str(file)) for file in as_list(path)]
    settings |= _without_none(columns=columns, date_format=date_format, decimal=decimal, sheet=sheet)
    panel = read_panel(Source.parse(settings | {"path": paths}))
    for part in panel.values():
        # The frame would lose the column that explains a jump in the price, such as one of split ratios.
        if part.check.suspected_actions:
            part.table, part.fault = None, str(part.check.suspected_actions[0].notice)
    frame = to_long_frame({symbol or to_valid_name(Path(paths[0]).stem): part for symbol, part in panel.items()})
    _warn_of_omissions([f"{symbol}: {part.fault}" for symbol, part in panel.items() if part.fault])
    return frame


def backtest(
    prices: Prices,
    *,
    models: Sequence[AnyModel] | Mapping[str, AnyModel] | None = None,
    estimators: str | Sequence[str | Mapping[str, Any]] | None = None,
    horizons: int | Sequence[int] | None = None,
    benchmark: str | None = None,
    test_start: Date | None = None,
    min_train: int | None = None,
    window: int | Literal["expanding"] | None = None,
    symbols: Sequence[str] | Literal["all"] | None = None,
    market: str | None = None,
    start: Date | None = None,
    end: Date | None = None,
    predictors: Entries | None = None,
    events: Entries | None = None,
    portfolios: Entries | None = None,
    risk: Mapping[str, Any] | None = None,
    cores: int = 1,
    **settings: Any,
) -> Results:
    """Compare volatility models out of sample, and test whether their differences are significant.

    Each model is refitted as time goes on, and forecasts from every date with only the data up to that date.
    An argument that is None takes the default of a study file.

    Parameters
    ----------
    prices
        A pandas or Polars frame, or a file's path. It may be one asset's bars, a long table with a column of symbols,
        or a wide one with a column of closes for each symbol.
    models
        A list, or a mapping from names. Each is a built-in kind such as ``"garch"``, an entry such as
        ``{"kind": "har", "lags": [1, 5]}``, a `Model` or a scikit-learn regressor. The benchmark is always added.
    estimators
        The measures of variance to forecast, such as ``"close"`` (squared returns, the default) or ``"parkinson"``.
    horizons
        The horizons in periods, by default 1, 5 and 22. A forecast is of the mean variance over its horizon.
    benchmark
        The name of the model that the others are compared with, by default ``"log_har"``.
    test_start
        The first date that is scored. By default, each asset's last 20% of periods are scored.
    min_train
        The periods before the first forecast, by default 750.
    window
        The periods of a rolling training window. By default the window expands.
    symbols
        The symbols to use, by default all.
    market
        The assets' exchange, such as ``"us"`` or ``"XLON"``. It gives their holidays and their common close.
    start, end
        The first and the last date of the prices to use.
    predictors, events, portfolios
        Lists of entries as in a study file. An entry's `path` may be a frame.
    risk
        The settings of VaR and ES, such as ``{"levels": [0.01]}``.
    cores
        The number of processes.
    **settings
        Any other key of a study or of an asset in docs/settings.md.

    Returns
    -------
    Results
        The verdict, all tables, and every out-of-sample forecast.

    Raises
    ------
    VolgridError
        If a setting is wrong, or no model can be scored. If only some assets or models fail, a `VolgridWarning`
        names them.

    Examples
    --------
    >>> import volgrid
    >>> from arch.data import sp500
    >>> results = volgrid.backtest(sp500.load(), models=["har", "ewma"], estimators="parkinson", horizons=[1])
    >>> results.tables["leaderboard"][["model", "qlike_ratio"]].round(2)
         model  qlike_ratio
    0  log_har         1.00
    1      har         1.04
    2     ewma         1.17
    """
    settings |= _without_none(
        models=models,
        estimators=estimators,
        horizons=horizons,
        benchmark=benchmark,
        test_start=test_start,
        min_train=min_train,
        window=window,
        symbols=symbols,
        market=market,
        start=start,
        end=end,
        predictors=predictors,
        events=events,
        portfolios=portfolios,
        risk=risk,
    )
    run = prepare(prices, settings)
    scores = all_scores(run, cores, backtest=True)
    tables = _aggregate_or_raise(run, scores, required_table="losses")
    published = {name: table for name, table in tables.items() if declaration_of(name).files and name != "outlook"}
    cells = [cell for asset_scores in scores.values() for cell in asset_scores.cells.items()]
    return Results(
        run.study.settings.name,
        published,
        tables["outlook"],
        lambda: cells,
        findings=build_findings(run.study, run.data, tables, lambda name, topic: scores[name]),
        histories=[history for asset_scores in scores.values() for history in asset_scores.histories],
        study=run.study,
    )


def forecast(
    prices: Prices,
    model: AnyModel = None,
    estimator: str | Mapping[str, Any] | None = None,
    *,
    horizons: int | Sequence[int] | None = None,
    risk: Mapping[str, Any] | None = None,
    symbols: Sequence[str] | Literal["all"] | None = None,
    market: str | None = None,
    start: Date | None = None,
    end: Date | None = None,
    predictors: Entries | None = None,
    events: Entries | None = None,
    portfolios: Entries | None = None,
    cores: int = 1,
    **settings: Any,
) -> pd.DataFrame:
    """Forecast volatility, value at risk (VaR) and expected shortfall (ES) from each asset's last bar.

    Parameters
    ----------
    prices
        A pandas or Polars frame, or a file's path, of one asset or many.
    model
        A built-in kind, an entry as in a study file, a `Model` or a scikit-learn regressor. By default ``"pooled"``.
    estimator
        The measure of variance that the model forecasts. By default ``"close"``, or ``"realized"`` without prices.
    horizons
        The horizons in periods, by default 1, 5 and 22.
    risk
        The settings of VaR and ES. The default levels are ``{"levels": [0.01, 0.025, 0.05]}``.
    symbols, market, start, end, predictors, events, portfolios, cores, **settings
        As for `backtest`. Each portfolio gets rows like an asset's, and its VaR and ES in money too.

    Returns
    -------
    pandas.DataFrame
        A row for each asset, horizon and level. `volatility` is annualised, and `low` and `high` are its 80%
        interval. `var` and `es` are losses over the whole horizon, as positive log returns. Read the column `warnings`
        before you use them. docs/risk.md describes the other columns.

    Raises
    ------
    VolgridError
        If a setting is wrong, or no forecast can be made. If only some assets fail, a `VolgridWarning` names them.

    Examples
    --------
    >>> import volgrid
    >>> from arch.data import sp500
    >>> outlook = volgrid.forecast(sp500.load(), "garch", horizons=[1, 10], risk={"levels": [0.01]})
    >>> outlook[["horizon", "volatility", "var", "es"]].round(2)
       horizon  volatility   var    es
    0        1        0.30  0.06  0.08
    1       10        0.29  0.16  0.21
    """
    settings |= _without_none(
        horizons=horizons,
        risk=risk,
        symbols=symbols,
        market=market,
        start=start,
        end=end,
        predictors=predictors,
        events=events,
        portfolios=portfolios,
    )
    run = _for_outlook_only(prepare_forecast(prices, model, estimator, settings))
    return _aggregate_or_raise(run, all_scores(run, cores, backtest=False), required_table="outlook")["outlook"]


def plot_forecast(
    prices: Prices,
    model: AnyModel = None,
    estimator: str | Mapping[str, Any] | None = None,
    *,
    cores: int = 1,
    **settings: Any,
) -> "Figure":
    """Draw each asset's recent volatility, running into its forecast and the 80% interval.

    It takes the arguments of `forecast`, for up to 24 assets, and returns a matplotlib figure.
    """
    from volgrid.report.figures.fans import fan_figure  # Importing matplotlib takes a second.

    run = _for_outlook_only(prepare_forecast(prices, model, estimator, settings))
    if len(run.data.assets) > MAX_PLOTTED_ASSETS:
        raise VolgridError(
            f"a chart holds up to {MAX_PLOTTED_ASSETS} assets; choose some, as with symbols=['SPY', 'TLT']"
        )
    scores = all_scores(run, cores, backtest=False)
    recent = {name: pd.DataFrame(asset_scores.tables.get("recent")) for name, asset_scores in scores.items()}
    return fan_figure(_aggregate_or_raise(run, scores, required_table="outlook")["outlook"], recent)


def covariance(
    prices: Prices,
    model: AnyModel = DEFAULT_MODEL,
    estimator: str | Mapping[str, Any] = "close",
    horizon: int = 1,
    correlation: str | None = None,
    *,
    cautious: bool = False,
    symbols: Sequence[str] | Literal["all"] | None = None,
    market: str | None = None,
    start: Date | None = None,
    end: Date | None = None,
    cores: int = 1,
    **settings: Any,
) -> pd.DataFrame:
    """Forecast the covariance matrix of the assets' log returns, from their last bar.

    The matrix gives a portfolio of these assets the same volatility as `forecast` does.

    Parameters
    ----------
    prices
        A pandas or Polars frame, or a file's path, of several assets.
    model, estimator
        The model of each asset's variance, and the measure that it forecasts, as for `forecast`.
    horizon
        The periods ahead that the forecast covers.
    correlation
        The model of the correlations, by default ``"dcc"``. docs/portfolios.md lists the others.
    cautious
        Whether to trust hedges less, which suits an optimiser that would exploit errors in the correlations.
    symbols, market, start, end, cores, **settings
        As for `backtest`.

    Returns
    -------
    pandas.DataFrame
        The covariances per period, in squared log returns, with the symbols as rows and columns. Multiply them by
        `horizon` for the whole span, or by the periods in a year to annualise them.

    Raises
    ------
    VolgridError
        If any asset cannot be forecast, or its prices stop before the others'.

    Examples
    --------
    >>> import pandas as pd, volgrid
    >>> from arch.data import nasdaq, sp500
    >>> closes = pd.DataFrame({"SPX": sp500.load()["Close"], "NDX": nasdaq.load()["Close"]})
    >>> (252 * volgrid.covariance(closes, "garch", horizon=5, market="us")).round(2)
          SPX   NDX
    SPX  0.09  0.10
    NDX  0.10  0.12
    """
    for plural in sorted(settings.keys() & {"horizons", "estimators", "models"}):
        raise VolgridError(f"a covariance matrix is for one {plural[:-1]}; give `{plural[:-1]}` in place of `{plural}`")
    settings |= _without_none(horizons=[horizon], symbols=symbols, market=market, start=start, end=end)
    run = prepare_forecast(prices, model, estimator, settings)
    # Fit every asset's model now, on all cores. The run keeps the forecasts for the next step.
    for_each_asset(run, lambda run, asset: None, cores, keep_walks=True)
    return joint_covariance(run, horizon, correlation or "dcc", cautious)


def _without_none(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _for_outlook_only(run: Run) -> Run:
    """Let the run skip the early forecasts that no outlook needs. A portfolio or a tuned model learns from them all."""
    if run.data.portfolios or any(spec.learns_from_forecasts for spec in run.study.models.values()):
        return run
    return replace(run, study=replace(run.study, outlook_only=True))


def _aggregate_or_raise(run: Run, scores: Mapping[str, Scores], required_table: str) -> dict[str, pd.DataFrame]:
    """Gather the study's tables. Failures are a warning, unless they leave the required table empty."""
    tables = aggregate(run.study, run.data, scores.values())
    failures = failure_lines(tables["failures"])
    if not len(tables.get(required_table, ())):
        raise VolgridError("\n".join(failures))
    _warn_of_omissions(failures, stacklevel=4)
    return tables


def _warn_of_omissions(reasons: Sequence[str], stacklevel: int = 3) -> None:
    """Warn at the line of the user's own call, which is `stacklevel` frames up."""
    if reasons:
        warnings.warn(printable("Left out:\n" + "\n".join(reasons)), VolgridWarning, stacklevel=stacklevel)
