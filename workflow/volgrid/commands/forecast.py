"""volgrid forecast"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from volgrid.api.calls import prepare
from volgrid.api.current import current_track, first_window
from volgrid.api.inputs import Prepared
from volgrid.api.outlook import outlook_columns, outlook_table
from volgrid.api.walks import Walker
from volgrid.arrays import trailing_mean
from volgrid.commands.forecast_text import print_one
from volgrid.commands.outlook import print_rows
from volgrid.commands.progress import Progress
from volgrid.commands.shared import console, status
from volgrid.data.calendar import spans
from volgrid.errors import VolgridError
from volgrid.evaluation.columns import Columns, labelled
from volgrid.risk.intervals import COVERAGE, intervals
from volgrid.risk.tails import violation_rates
from volgrid.risk.track import Track
from volgrid.settings import usable_name
from volgrid.study import Study
from volgrid.times import show_time

MODEL = "model"


@dataclass(frozen=True)
class Question:
    """The command's options. Without `horizons`, the spans are the asset's own day, week and month."""

    model: str = "blend"
    estimator: str | None = None
    min_train: int = 750
    horizons: Sequence[int] = ()
    levels: Sequence[float] = ()
    model_settings: dict[str, Any] | None = None
    events: Sequence[Path] = ()


@dataclass(frozen=True)
class Answer:
    """One asset's forecast, as the JSON has it and as rows of an outlook."""

    record: dict[str, Any]
    rows: Columns


def forecast(files: Sequence[Path], settings: dict[str, Any], question: Question, as_json: bool) -> None:
    if question.model in ("imported", "combination"):
        raise VolgridError(f"a model of the kind {question.model} needs a study")
    with Progress() as tell:
        session = prepare([str(file) for file in files], _keys(settings, question))
        study, assets, faults = session.study, session.assets, dict(session.refused)
        is_panel, walker = len(assets) + len(faults) > 1, session.walker()
        answers: list[Answer] = []
        for name, prepared in assets.items():
            tell(f"{len(answers)} of {len(assets)} assets done")
            try:
                answers.append(answer(study, prepared, question, walker))
            except VolgridError as error:
                faults[name] = str(error)
    for parts in dict.fromkeys(filter(None, (prepared.facts.parts_read for prepared in assets.values()))):
        (status if as_json else console).print(parts)
    if not is_panel and faults:
        raise VolgridError("\n".join(faults.values()))
    outlook = outlook_table(study, [own.rows for own in answers], None)
    records = [own.record | {"warnings": _warnings(outlook, own.record["asset"])} for own in answers]
    if as_json:
        print(json.dumps(_json_ready(records if is_panel else records[0]), indent=2))
    elif not is_panel:
        print_one(records[0])
    elif answers:
        print_rows(outlook.assign(model=Path(question.model).name))
    if faults:
        raise VolgridError("there is no forecast for:\n" + "\n".join(f"{a}: {why}" for a, why in faults.items()))


def _keys(settings: dict[str, Any], question: Question) -> dict[str, Any]:
    return settings | {
        "models": [{**(question.model_settings or {}), "name": MODEL, "kind": question.model}],
        "benchmark": MODEL,
        **({"estimators": [question.estimator]} if question.estimator else {}),
        "min_train": question.min_train,
        "horizons": list(question.horizons) or [1],
        "events": [{"name": usable_name(file.stem), "path": file} for file in question.events],
        "risk": {"levels": list(question.levels)} if question.levels else {},
    }


def answer(study: Study, prepared: Prepared, question: Question, walker: Walker) -> Answer:
    [estimator] = study.estimators
    if estimator in prepared.faults:
        raise VolgridError(prepared.faults[estimator])
    series, entrant = prepared.series[estimator], study.models[MODEL]
    named, first = spans(series["time"]), first_window(entrant, estimator, prepared, walker)
    if question.horizons:
        names = {periods: name for name, periods in named.items()}
        named = {names.get(h, f"{h} periods"): h for h in study.settings.horizons}
    else:
        named = {name: n for name, n in named.items() if entrant.leaves[0].model.min_window(n) <= first}
    longest = max(study.settings.max_horizon, *named.values())
    study = replace(study, settings=study.settings.model_copy(update={"max_horizon": longest}))
    track = current_track(study, prepared, estimator, MODEL, walker)
    columns = outlook_columns(track, prepared, estimator, list(named.values()), study)
    rows = pd.DataFrame(columns)
    by_horizon = {int(h): part.to_dict("records") for h, part in rows.groupby("horizon")}

    @cache
    def losses(horizon: int) -> list[dict[str, float]]:
        return [
            {key: row[key] for key in ("level", "var", "es", "horizon")} | {"violation_rate": rate}
            for row, rate in zip(by_horizon[horizon], violation_rates(track, horizon), strict=True)
        ]

    record = {
        "asset": prepared.name,
        "model": question.model,
        "estimator": estimator,
        "last_bar": show_time(series["time"].iloc[-1]),
        "periods_per_year": prepared.facts.per_year,
        "earlier_forecasts": min(len(track) - 1, track.risk.window),
        "volatility": {name: _span(track, series, by_horizon[n][0]) | {"risk": losses(n)} for name, n in named.items()},
        "interval": COVERAGE,
        "risk": [row for horizon in (by_horizon if question.horizons else [1]) for row in losses(horizon)],
        "variance_path": track.paths[-1].tolist(),
        "factor": float(rows["factor"].iloc[0]),
        "symbol": prepared.facts.symbol,
    }
    labels = {"asset": prepared.name, "estimator": estimator, "model": MODEL}
    return Answer(record, dict(labelled([("outlook", columns)], **labels))["outlook"])


def _span(track: Track, series: pd.DataFrame, row: dict[str, Any]) -> dict[str, Any]:
    squares = series["return"].to_numpy() ** 2 if "return" in series else series["single"].to_numpy()
    variance = row["volatility"] ** 2 / row["periods_per_year"]
    return {
        "periods": row["horizon"],
        **{key: row[key] for key in ("volatility", "low", "high")},
        "coverage": intervals(track, np.arange(len(track)), row["horizon"]).coverage,
        "percentile": float(np.mean(trailing_mean(squares, 22)[21:] < variance)),
    }


def _warnings(outlook: pd.DataFrame, asset: str) -> list[str]:
    texts = outlook.loc[outlook["asset"] == asset, "warnings"]
    return [sentence for sentence in texts.str.split(r"(?<=\.) ", regex=True).explode().unique() if sentence]


def _json_ready(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _json_ready(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_json_ready(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
