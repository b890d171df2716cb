"""The functions of `import volgrid`."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from volgrid.api import portfolios
from volgrid.api.current import current_track
from volgrid.api.files import Files
from volgrid.api.inputs import Prepared, Refused, check_assets, prepare_entry
from volgrid.api.outlook import failures_table, outlook_columns, outlook_table
from volgrid.api.portfolios import score_book
from volgrid.api.results import Results
from volgrid.api.scoring import AssetScores, score_asset
from volgrid.api.session import Session, open_books
from volgrid.api.summary import findings_of, study_tables
from volgrid.errors import VolgridError, VolgridWarning
from volgrid.evaluation.columns import Columns, labelled
from volgrid.io.reader import long_frame, read_panel
from volgrid.io.source import Source
from volgrid.models.base import Model
from volgrid.models.registry import KINDS
from volgrid.report.failures import failure_lines
from volgrid.settings import as_list, usable_name
from volgrid.study import build_study
from volgrid.study.asset_entries import AssetEntry
from volgrid.study.keys import StudyFile

Prices: TypeAlias = pd.DataFrame | pd.Series | str | os.PathLike[str]
AnyModel = str | Model | type[Model] | Mapping[str, Any]


def read(path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], **settings: Any) -> pd.DataFrame:
    """A long frame of a price file: `symbol`, `time` and the prices. `settings` are those of files, like `decimal`."""
    paths = [os.path.expanduser(str(file)) for file in as_list(path)]
    panel = read_panel(Source.parse(settings | {"path": paths}))
    for part in panel.values():
        # The frame would lose the column that explains a jump.
        if part.check.clues:
            part.table, part.fault = None, part.check.clues[0].advice
    frame = long_frame({symbol or usable_name(Path(paths[0]).stem): part for symbol, part in panel.items()})
    _warn([f"{symbol}: {part.fault}" for symbol, part in panel.items() if part.fault])
    return frame


def backtest(prices: Prices, **settings: Any) -> Results:
    """Run a study in memory. `settings` are any keys of a study or of an asset; `models` may hold model objects."""
    session = prepare(prices, settings)
    study, facts, walker = session.study, session.facts, session.walker()
    scores = {name: score_asset(study, prepared, walker) for name, prepared in session.assets.items()}
    for name, book in session.books.items():
        scores[name] = AssetScores(score_book(study, book, session.asset, walker, backtest=True), {})
    tables = study_tables(study, (own.tables for own in scores.values()), facts, session.refused)
    if "losses" not in tables:
        raise VolgridError("\n".join(failure_lines(tables["failures"])))
    _warn(failure_lines(tables["failures"]))
    findings = findings_of(study, facts, dict(tables), lambda asset: scores[asset].tables)
    cells = [cell for own in scores.values() for cell in own.cells.items()]
    outlook = tables.pop("outlook")
    return Results(study.settings.name, tables, outlook, lambda: cells, findings=findings)


def forecast(prices: Prices, model: AnyModel = "blend", estimator: str | None = None, **settings: Any) -> pd.DataFrame:
    """The rows of outlook.csv from each asset's last bar. `settings` are any keys of a study or of an asset.

    The default estimator is `close`, or `realized` for measures without prices.
    """
    session = _one_model(prices, model, estimator, settings)
    study, assets, walker = (
        session.study,
        session.assets,
        session.walker(),
    )
    faults = [f"{name}: {reason}" for name, reason in session.refused.items()]
    pieces: list[Columns] = []
    for asset, estimator, name in ((a, e, m) for a in assets for e in study.estimators for m in study.models):
        try:
            track = current_track(study, assets[asset], estimator, name, walker)
        except VolgridError as error:
            faults.append(f"{asset}: {error}")
            continue
        columns = outlook_columns(track, assets[asset], estimator, study.settings.outlook_horizons, study)
        pieces += dict(labelled([("outlook", columns)], asset=asset, estimator=estimator, model=name)).values()
    for book in session.books.values():
        tables = score_book(study, book, session.asset, walker, backtest=False)
        pieces.append(tables["outlook"])
        faults += failure_lines(failures_table(study, [tables["failures"]], {}))
    if not pieces:
        raise VolgridError("\n".join(faults))
    _warn(faults)
    return outlook_table(study, pieces, None)


def covariance(
    prices: Prices,
    model: AnyModel = "blend",
    estimator: str = "close",
    horizon: int = 1,
    correlation: str | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """The covariance of all assets' returns per period, over the next `horizon` periods, indexed by symbol."""
    session = _one_model(prices, model, estimator, settings | {"horizons": [horizon]})
    study, names = session.study, [*session.assets, *session.refused]
    choices: dict[str, Any] = {"horizon": horizon} | ({"correlation": correlation} if correlation else {})
    walker = session.walker()
    return portfolios.covariance(study, names, session.asset, walker, estimator, study.settings.benchmark, **choices)


def _one_model(prices: Prices, model: AnyModel, estimator: str | None, settings: dict[str, Any]) -> Session:
    """A study with no benchmark beside the models that were asked for."""
    models = _model_entries(settings.get("models", [model]))
    first = models[0].get("name", models[0].get("kind"))
    chosen = {"estimators": [estimator]} if estimator else {}
    return prepare(prices, {**chosen, **settings, "models": models, "benchmark": first})


def prepare(prices: Prices, settings: Mapping[str, Any]) -> Session:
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
    study, files = build_study(content, Path.cwd(), Path.cwd()), Files(frames)
    found = [asset for entry in study.assets.values() for asset in prepare_entry(entry, study, files)]
    check_assets([(asset.name, asset.symbol) for asset in found], study, files)
    refused = {asset.name: asset.reason for asset in found if isinstance(asset, Refused)}
    if len(refused) == len(found):
        raise VolgridError("\n".join(f"{name}: {why}" if len(found) > 1 else why for name, why in refused.items()))
    usable = [asset for asset in found if isinstance(asset, Prepared)]
    if "estimators" not in settings and not any("return" in asset.periods for asset in usable):
        return prepare(prices, {**settings, "estimators": ["realized"]})
    earlier = {asset.name: asset.earlier for asset in found if isinstance(asset, Refused) and asset.earlier}
    books = open_books(study, {asset.name: asset.symbol or asset.name for asset in found}, frames)
    return Session(study, {asset.name: asset for asset in usable}, refused, books, earlier)


def _model_entries(models: Any) -> list[dict[str, Any]]:
    """Entries from names, objects, classes and entries, or from a mapping of names to any of those."""
    if isinstance(models, Mapping) and not models.keys() & {"name", "kind"}:
        return [_model_entry(model) | {"name": name} for name, model in models.items()]
    return [_model_entry(model) for model in as_list(models)]


def _model_entry(model: Any) -> dict[str, Any]:
    entry = dict(model) if isinstance(model, Mapping) else {"kind": model}
    kind = entry.get("kind")
    if isinstance(kind, Model | type):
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


def _warn(faults: Sequence[str]) -> None:
    if faults:
        warnings.warn("Left out:\n" + "\n".join(faults), VolgridWarning, stacklevel=3)
