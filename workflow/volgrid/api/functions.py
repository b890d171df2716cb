"""The functions of `import volgrid`."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError, VolgridWarning
from volgrid.core.settings import as_list, usable_name
from volgrid.core.wording import printable
from volgrid.evaluation.tables import declared
from volgrid.io.reader import long_frame, read_panel
from volgrid.io.source import Source
from volgrid.models.base import Model
from volgrid.models.learners.learner import is_regressor
from volgrid.models.registry import KINDS
from volgrid.portfolio.tables.portfolio_tables import joint_covariance
from volgrid.results.in_memory import all_scores, for_each_asset
from volgrid.results.scores import Scores, aggregate, failure_lines, findings_of
from volgrid.results.study_results import Results
from volgrid.run.loading import load_data
from volgrid.run.sources import Files
from volgrid.run.study_run import Run
from volgrid.study.asset_entries import AssetEntry
from volgrid.study.definition import build_study
from volgrid.study.keys import StudyFile

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CHARTS = 24
DEFAULT_MODEL = "pooled"
Prices: TypeAlias = pd.DataFrame | pd.Series | str | os.PathLike[str]
# A name, an entry, a model or its class, or a scikit-learn regressor.
AnyModel: TypeAlias = Any


def read(path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], **settings: Any) -> pd.DataFrame:
    """A long frame of a price file: `symbol`, `time` and the prices. `settings` are those of files, like `decimal`."""
    paths = [os.path.expanduser(str(file)) for file in as_list(path)]
    panel = read_panel(Source.parse(settings | {"path": paths}))
    for part in panel.values():
        # The frame would lose the column that explains a jump.
        if part.check.clues:
            part.table, part.fault = None, str(part.check.clues[0].stop)
    frame = long_frame({symbol or usable_name(Path(paths[0]).stem): part for symbol, part in panel.items()})
    _warn([f"{symbol}: {part.fault}" for symbol, part in panel.items() if part.fault])
    return frame


def backtest(prices: Prices, *, cores: int = 1, **settings: Any) -> Results:
    """Run a study in memory. `settings` are any keys of a study or of an asset; `models` may hold model objects."""
    run = prepare(prices, settings)
    scores = all_scores(run, cores, backtest=True)
    tables = _concluded(run, scores, needed="losses")
    findings = findings_of(run.study, run.data, tables, lambda name, topic: scores[name])
    cells = [cell for own in scores.values() for cell in own.cells.items()]
    published = {name: table for name, table in tables.items() if declared(name).files}
    outlook = published.pop("outlook")
    histories = [history for own in scores.values() for history in own.histories]
    name = run.study.settings.name
    return Results(name, published, outlook, lambda: cells, findings=findings, histories=histories, study=run.study)


def forecast(
    prices: Prices, model: AnyModel = None, estimator: str | None = None, *, cores: int = 1, **settings: Any
) -> pd.DataFrame:
    """The rows of outlook.csv from each asset's last bar. `settings` are any keys of a study or of an asset.

    The default model is `pooled`. The default estimator is `close`, or `realized` for measures without prices.
    """
    run, scores = _outlooks(prepare_model(prices, model, estimator, settings), cores)
    return _concluded(run, scores, needed="outlook")["outlook"]


def plot_forecast(
    prices: Prices, model: AnyModel = None, estimator: str | None = None, *, cores: int = 1, **settings: Any
) -> "Figure":
    """A chart of `forecast`: each asset's recent volatility, running into its forecast and the 80% interval."""
    from volgrid.report.figures.fans import fan_figure  # Importing matplotlib takes a second.

    run = prepare_model(prices, model, estimator, settings)
    if len(run.data.assets) > MOST_CHARTS:
        raise VolgridError(f"a chart holds up to {MOST_CHARTS} assets; choose some, as with symbols=['SPY', 'TLT']")
    run, scores = _outlooks(run, cores)
    recent = {name: pd.DataFrame(own.tables.get("recent")) for name, own in scores.items()}
    return fan_figure(_concluded(run, scores, needed="outlook")["outlook"], recent)


def _outlooks(run: Run, cores: int) -> tuple[Run, dict[str, Scores]]:
    # A book, or a tuned model, learns from all earlier forecasts.
    if not run.data.portfolios and not any(spec.learns_from_forecasts for spec in run.study.models.values()):
        run = replace(run, study=replace(run.study, outlook_only=True))
    return run, all_scores(run, cores, backtest=False)


def covariance(
    prices: Prices,
    model: AnyModel = DEFAULT_MODEL,
    estimator: str = "close",
    horizon: int = 1,
    correlation: str | None = None,
    *,
    cautious: bool = False,
    cores: int = 1,
    **settings: Any,
) -> pd.DataFrame:
    """The covariance of all assets' returns per period, over the next `horizon` periods, indexed by symbol.

    It agrees with a book's volatility in the outlook. With `cautious` it trusts hedges less, which suits an optimiser.
    """
    for plural in sorted(settings.keys() & {"horizons", "estimators", "models"}):
        raise VolgridError(f"a covariance matrix is for one {plural[:-1]}; give `{plural[:-1]}` in place of `{plural}`")
    run = prepare_model(prices, model, estimator, settings | {"horizons": [horizon]})
    for_each_asset(run, lambda run, asset: None, cores, keep_walks=True)
    return joint_covariance(run, horizon, correlation or "dcc", cautious)


def _concluded(run: Run, scores: Mapping[str, Scores], needed: str) -> dict[str, pd.DataFrame]:
    """Failures are a warning, unless they leave the `needed` table without rows."""
    tables = aggregate(run.study, run.data, scores.values())
    faults = failure_lines(tables["failures"])
    if not len(tables.get(needed, ())):
        raise VolgridError("\n".join(faults))
    _warn(faults, stacklevel=4)
    return tables


def prepare_model(prices: Prices, model: AnyModel, estimator: str | None, settings: dict[str, Any]) -> Run:
    """A study with no benchmark beside the models that were asked for."""
    for key, given in (("model", model), ("estimator", estimator)):
        if given is not None and f"{key}s" in settings:
            raise VolgridError(f"give either `{key}` or `{key}s`, and not both")
    models = _model_entries(settings.get("models", [DEFAULT_MODEL if model is None else model]))
    first = models[0].get("name", models[0].get("kind"))
    chosen = {"estimators": [estimator]} if estimator else {}
    return prepare(prices, {**chosen, **settings, "models": models, "benchmark": first, "importance": False})


def prepare(prices: Prices, settings: Mapping[str, Any]) -> Run:
    """The study that a call stands for, with its data."""
    frames: dict[str, pd.DataFrame | pd.Series] = {}
    of_assets = AssetEntry.model_fields.keys() - StudyFile.model_fields.keys()
    entry = {"path": prices} | {key: value for key, value in settings.items() if key in of_assets}
    entry = ({"name": usable_name(str(entry["symbol"]))} if "symbol" in entry else {"symbols": "all"}) | entry
    if "name" in settings or not isinstance(prices, str | os.PathLike | list | tuple):
        # The name of a lone series. The symbols of a panel have their own.
        entry.setdefault("name", settings.get("name", "prices"))
    content = {"name": "study", **{key: value for key, value in settings.items() if key not in of_assets}}
    content["assets"] = [entry, *as_list(content.get("assets", []))]
    if "models" in content:
        content["models"] = _model_entries(content["models"])
    content = _with_paths(content, frames)
    if not isinstance(content["assets"][0]["path"], str | list):
        raise VolgridError(
            f"prices must be a path or a pandas or Polars frame, not a {type(prices).__name__}; "
            "convert it, as with `.collect()` or `.to_pandas()`"
        )
    horizons = [h for h in as_list(content.get("horizons", [])) if isinstance(h, int)]
    content.setdefault("max_horizon", max([StudyFile.model_fields["max_horizon"].default, *horizons]))
    study = build_study(content, Path.cwd(), Path.cwd())
    data = load_data(study, Files(frames))
    if "estimators" not in settings and not any(facts.has_prices for facts in data.assets.values()):
        return prepare(prices, {**settings, "estimators": ["realized"]})
    return Run(study, data)


def _model_entries(models: Any) -> list[dict[str, Any]]:
    """Entries from names, objects, classes and entries, or from a mapping of names to any of those."""
    if isinstance(models, Mapping) and not models.keys() & {"name", "kind"}:
        return [_model_entry(model) | {"name": name} for name, model in models.items()]
    return [_model_entry(model) for model in as_list(models)]


def _model_entry(model: Any) -> dict[str, Any]:
    entry = dict(model) if isinstance(model, Mapping) else {"kind": model}
    kind = entry.get("kind")
    if isinstance(kind, Model | type) or is_regressor(kind):
        its_class = kind if isinstance(kind, type) else type(kind)
        own = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", its_class.__name__).lower()
        entry.setdefault("name", next((name for name, known in KINDS.items() if known is its_class), usable_name(own)))
    elif isinstance(kind, str) and ":" in kind:
        entry.setdefault("name", usable_name(kind.rpartition(":")[2]))
    return entry


def _with_paths(value: Any, frames: dict[str, pd.DataFrame | pd.Series]) -> Any:
    """Settings as a study file would hold them. Each frame moves to `frames`, and leaves a made-up path."""
    if hasattr(value, "to_pandas"):  # Polars and Arrow.
        value = value.to_pandas()
    if isinstance(value, pd.DataFrame | pd.Series):
        path = os.path.abspath(f"/frame {len(frames) + 1}")
        frames[path] = value
        return path
    if isinstance(value, Mapping):
        amounts = {
            k: v.to_dict() for k, v in value.items() if k in ("weights", "positions") and isinstance(v, pd.Series)
        }
        return {key: _with_paths(item, frames) for key, item in {**value, **amounts}.items()}
    if isinstance(value, list | tuple | range | pd.Index | np.ndarray):
        return [_with_paths(item, frames) for item in (value.tolist() if hasattr(value, "tolist") else value)]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _warn(faults: Sequence[str], stacklevel: int = 3) -> None:
    if faults:
        warnings.warn(printable("Left out:\n" + "\n".join(faults)), VolgridWarning, stacklevel=stacklevel)
