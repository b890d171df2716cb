"""Every table and cell of one asset."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.api.inputs import Prepared
from volgrid.api.outlook import series_outlook, track_of
from volgrid.api.walks import Outcomes, WalkOf, outcomes_of
from volgrid.data.series import FLOOR_SHARE, check_history
from volgrid.engine.entrants import Outcome
from volgrid.errors import VolgridError
from volgrid.evaluation.accuracy import per_target, slice_tables
from volgrid.evaluation.cells import Targets, as_slice
from volgrid.evaluation.columns import Columns, Tables, as_columns, from_rows, gathered, labelled
from volgrid.evaluation.decisions import decision_tables, latest_columns
from volgrid.evaluation.descriptive import describe
from volgrid.evaluation.diagnostics import coefficient_columns, fit_tables, train_qlike
from volgrid.evaluation.regimes import turbulent
from volgrid.models.base import Coefficient, History
from volgrid.models.registry import KINDS
from volgrid.qlike import qlike
from volgrid.study import Study
from volgrid.study.keys import Variant
from volgrid.times import show_time

MIN_TARGETS = 10
SEED_COLUMNS = ("model", "seeds", "qlike_of_mean", "best_seed", "worst_seed", "sd")


class Cell(NamedTuple):
    asset: str
    estimator: str
    horizon: int
    model: str


@dataclass(frozen=True)
class AssetScores:
    tables: dict[str, Columns]
    cells: dict[Cell, Columns]


def score_asset(study: Study, prepared: Prepared, walk_of: WalkOf) -> AssetScores:
    name, periods, settings = prepared.facts.name, prepared.periods, study.settings
    tables = [("audit", as_columns(prepared.check))]
    cells: dict[Cell, Columns] = {}
    if (known := prepared.returns) is not None and len(periods) >= settings.min_train:
        returns = {"estimator": "", "series": "return", **describe(known.dropna().to_numpy())}
        tables.append(("descriptive", from_rows([returns])))
    for estimator in study.estimators:
        outcomes = outcomes_of(study, prepared, estimator, settings.protocol, walk_of)
        pieces = list(series_outlook(study, prepared, estimator, outcomes))
        if outcomes.made:
            scorer = SeriesScorer(study, prepared, estimator, outcomes)
            pieces += scorer.tables()
            pieces += (t for variant in settings.variants for t in scorer.variant_tables(variant, walk_of))
            cells |= scorer.finished_cells()
        tables += labelled(pieces, estimator=estimator)
    return AssetScores(gathered(labelled(tables, asset=name)), cells)


def why_not_scored(study: Study, series: pd.DataFrame, test_start: pd.Timestamp) -> str:
    min_train, times = study.settings.min_train, series["time"]
    try:
        check_history(series, min_train, min_train + study.settings.horizons[-1] + MIN_TARGETS)
    except VolgridError as error:
        return str(error)
    if (series["observed"] & (times >= test_start)).sum() < MIN_TARGETS:
        return (
            f"fewer than {MIN_TARGETS} periods lie after test_start ({show_time(test_start)}), since the data end on "
            f"{show_time(times.iloc[-1])}; set an earlier test_start"
        )
    return ""


def _cell_losses(cell: Columns) -> np.ndarray:
    return qlike(cell["realized"], cell["forecast"], cell["stand_in"])


class SeriesScorer:
    """Scores the models that finished on one series. `unscored` says why any of them cannot be."""

    def __init__(self, study: Study, prepared: Prepared, estimator: str, outcomes: Outcomes) -> None:
        self.study, self.prepared, self.estimator = study, prepared, estimator
        self.series, self.test_start, settings = prepared.series[estimator], prepared.facts.test_start, study.settings
        self.targets = {horizon: Targets(self.series, horizon, settings.target) for horizon in settings.horizons}
        self.cells = {
            horizon: {model: targets.cell(outcome.walk) for model, outcome in outcomes.made.items()}
            for horizon, targets in self.targets.items()
        }
        self.unscored = {model: gap for model in outcomes.made if (gap := self._gap(model))}
        reason = why_not_scored(study, self.series, self.test_start)
        if not reason and (settings.benchmark in self.unscored or settings.benchmark not in outcomes.made):
            reason = f"it is not scored, because the benchmark {settings.benchmark} failed"
        self.unscored = dict.fromkeys(outcomes.made, reason) if reason else self.unscored
        self.scored = {model: outcome for model, outcome in outcomes.made.items() if model not in self.unscored}

    def _gap(self, model: str) -> str:
        for horizon, cells in self.cells.items():
            wanted = cells[model]["target_time"] >= self.test_start
            missing = cells[model]["origin"][wanted & np.isnan(cells[model]["forecast"])]
            if len(missing):
                return (
                    f"the file lacks {len(missing):,} of the {wanted.sum():,} scored forecasts at horizon {horizon}, "
                    f"first from the origin {show_time(pd.Timestamp(missing[0]))}; add them, or set a later test_start"
                )
            if wanted.sum() < 2:
                return f"hardly any target at horizon {horizon} was observed after test_start; set an earlier one"
        return ""

    def finished_cells(self) -> dict[Cell, Columns]:
        asset = self.prepared.facts.name
        return {
            Cell(asset, self.estimator, horizon, model): {k: v[~np.isnan(cell["forecast"])] for k, v in cell.items()}
            for horizon, cells in self.cells.items()
            for model, cell in cells.items()
        }

    def tables(self) -> Tables:
        yield "failures", {"model": list(self.unscored), "reason": list(self.unscored.values())}
        if not self.scored:
            return
        series, settings, facts = self.series, self.study.settings, self.prepared.facts
        variance, times = series["variance"].to_numpy(), series["time"]
        logs = np.log(np.maximum(variance, FLOOR_SHARE * series["typical"].to_numpy()))
        described = {"variance": variance, "log_variance": logs}
        yield "descriptive", from_rows([{"series": name, **describe(values)} for name, values in described.items()])
        tracks = {
            m: track_of(outcome.walk, self.prepared, self.estimator, self.study) for m, outcome in self.scored.items()
        }
        for model, outcome in self.scored.items():
            own = [*fit_tables(outcome.seeds, times, settings.horizons), *self._choices(outcome)]
            own.append(("coefficients", coefficient_columns(self._coefficients(model), len(series))))
            own.append(("latest", latest_columns(tracks[model], times.iloc[-1], facts.per_year)))
            yield from labelled(own, model=model)
        is_turbulent, overlap = turbulent(series), self.study.estimators[self.estimator].window - 1
        kinds = {model: self.study.models[model].kind for model in self.scored}
        for horizon in settings.horizons:
            cells = {model: self.cells[horizon][model] for model in self.scored}
            compared = slice_tables(as_slice(cells, horizon, overlap, self.test_start, kinds), is_turbulent, settings)
            due = (times.iloc[-len(tracks[settings.benchmark]) + horizon :] >= self.test_start).sum()
            compared = (
                (name, columns | {"left_out": due - np.array(columns["n"])} if name == "losses" else columns)
                for name, columns in compared
            )
            yield from labelled([*compared, *self._training(cells, horizon)], horizon=horizon)
            if horizon > 1 and settings.target == "point":
                yield from labelled(self._mean_tables(horizon), horizon=horizon)
        if "return" in series:
            yield from decision_tables(tracks, times, self.test_start, facts.per_year_at_start, settings)

    def _mean_tables(self, horizon: int) -> Tables:
        """The losses of the mean over the horizon, which the outlook quotes, by the models that have every step."""
        targets = Targets(self.series, horizon, "mean")
        cells = {model: targets.cell(replace(o.walk, holds_targets=False)) for model, o in self.scored.items()}
        whole = as_slice(cells, horizon, 0, self.test_start, {})
        losses = whole.scored(whole.all_losses).dropna(axis=1)
        if len(losses) > 1:
            yield "mean_losses", per_target(losses.index.to_numpy(), {m: losses[m].to_numpy() for m in losses})
            floored = whole.scored(whole.floored)[losses.columns].sum()
            yield "mean_cells", {"model": list(losses), "floored": floored.tolist()}

    def _coefficients(self, name: str) -> list[Coefficient]:
        entrant, estimator = self.study.models[name], self.study.estimators[self.estimator]
        if entrant.kind not in KINDS or entrant.parts:
            return []
        model = entrant.model
        return model.coefficients(History(self.series, estimator, 1, model.floor))

    def _choices(self, outcome: Outcome) -> Tables:
        if outcome.choices:
            times = self.series["time"].to_numpy()[list(outcome.choices)]
            yield "choices", {"time": times, "candidate": list(outcome.choices.values())}

    def _test_qlike(self, cell: Columns) -> float:
        return float(_cell_losses(cell)[cell["target_time"] >= self.test_start].mean())

    def _training(self, cells: Mapping[str, Columns], horizon: int) -> Tables:
        first_test_row = int(self.series["time"].searchsorted(self.test_start))
        fits, spreads = [], []
        for model, cell in cells.items():
            seeds, test = self.scored[model].seeds, self._test_qlike(cell)
            train = train_qlike(seeds, first_test_row, self.study.settings.target, horizon)
            note = "" if np.isfinite(train) else "imported" if seeds[0].holds_targets else "it has no fit of its own"
            fits.append({"model": model, "train": train, "test": test, "ratio": train / test, "note": note})
            if len(seeds) > 1:
                alone = np.array([self._test_qlike(self.targets[horizon].cell(walk)) for walk in seeds])
                values = model, len(seeds), test, alone.min(), alone.max(), alone.std(ddof=1)
                spreads.append(dict(zip(SEED_COLUMNS, values, strict=True)))
        yield "train_test", from_rows(fits)
        yield "seeds", from_rows(spreads, SEED_COLUMNS)

    def variant_tables(self, variant: Variant, walk_of: WalkOf) -> Tables:
        """The losses by target under a variant's settings, of the models that have a forecast for each."""
        settings = self.study.settings
        outcomes = outcomes_of(self.study, self.prepared, self.estimator, settings.protocol_of(variant), walk_of)
        failed = {
            model: f"variant {variant.name}: {why}" for model, why in outcomes.failed.items() if model in self.scored
        }
        yield "failures", {"model": list(failed), "reason": list(failed.values())}
        target = variant.target or settings.target
        made = {m: o.walk for m, o in outcomes.made.items() if not o.walk.holds_targets or target == settings.target}
        for horizon in settings.horizons if self.scored and settings.benchmark in made else ():
            targets = Targets(self.series, horizon, target)
            cells = {model: targets.cell(walk) for model, walk in made.items()}
            losses = as_slice(cells, horizon, 0, self.test_start, {}).all_losses
            losses = losses.loc[variant.test_start or self.test_start : variant.test_end].dropna(axis=1)
            if len(losses) >= MIN_TARGETS:
                columns = per_target(losses.index.to_numpy(), {m: losses[m].to_numpy() for m in losses})
                yield from labelled([("variant_losses", columns)], horizon=horizon, variant=variant.name)
