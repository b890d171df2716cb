"""Resolve a study into a plan. Every fault in its data is found here, before any fit."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import pandas as pd

from volgrid.api.files import Files
from volgrid.api.inputs import Prepared, Refused, check_assets
from volgrid.api.scoring import why_not_scored
from volgrid.api.session import open_books
from volgrid.api.walks import Task, reason_of, tasks_of
from volgrid.data.series import check_history
from volgrid.engine.entrants import Entrant
from volgrid.engine.harness import needed_columns
from volgrid.engine.plugins import plugin_file
from volgrid.engine.resuming import scale_free, unchanged_rows
from volgrid.evaluation.scoring import Scoring
from volgrid.files import digest, file_digest, frame_digest
from volgrid.io.yahoo import DownloadFailed
from volgrid.ledger.issues import ledger_files
from volgrid.models.base import Model
from volgrid.models.imported import Imported
from volgrid.pipeline import store
from volgrid.pipeline.batching import Work, fit_batches
from volgrid.pipeline.plan import OUTLOOK_STAGE, Plan, Runtime, StoredWalk
from volgrid.pipeline.preparation import Tell, stored_assets
from volgrid.pipeline.provenance import report_provenance
from volgrid.pipeline.sources import is_network, model_digest, source_digest
from volgrid.report.figures import SECTIONS
from volgrid.resources import PACKAGE, bundled
from volgrid.study import Study

# Of a panel model's whole walk, for each period of each asset.
PANEL_SECONDS = 2e-4


@dataclass(frozen=True)
class Leaf:
    """What the planner needs of a model, worked out once for all assets."""

    model: Model
    code: str
    runtime: Runtime
    settings: dict[str, object]


def make_plan(
    study: Study,
    cores: int = 1,
    tell: Tell = lambda text: None,
    undownloaded: Mapping[str, DownloadFailed] | None = None,
) -> Plan:
    """The plan as far as its fit batches. `scheduling.schedule` adds the rest.

    `undownloaded` has the failure of each asset whose download failed.
    """
    plan, symbols = Plan(study), []
    work: list[Work] = []
    planner = _Planner(plan)
    for file, asset in stored_assets(study, plan.store / "data", cores, tell):
        symbols.append((asset.name, asset.symbol or asset.name))
        plan.data_files[asset.name] = file
        failure = (undownloaded or {}).get(asset.name)
        if failure and failure.has_older_file:
            plan.stale[asset.name] = f"The prices may be old: {failure}."
        if failure and not failure.has_older_file:
            plan.refused[asset.name] = str(failure)
        elif isinstance(asset, Refused):
            plan.refused[asset.name] = asset.reason
            planner.add_to_panels(asset.earlier)
        else:
            tell(f"Planning: {len(symbols)} assets so far")
            work += planner.add(asset)
    check_assets(symbols, study, Files())
    work += planner.finish()
    plan.books = open_books(study, dict(symbols))
    for name, book in plan.books.items():
        keys = [plan.score_keys.get(asset) or plan.refused[asset] for asset in book.assets]
        plan.score_keys[name] = digest(book.digest, keys)
    plan.fit_batches = fit_batches(plan, work, cores)
    _add_stage_keys(plan)
    return plan


class _Planner:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.study = plan, plan.study
        self.leaf = cache(_leaf)
        self.stored = cache(self._stored)
        self.planned: dict[tuple[str, str], StoredWalk] = {}
        self.score_parts: dict[str, list[object]] = {}
        self.panels: dict[Task, dict[str, str]] = {}

    def add(self, asset: Prepared) -> Iterator[Work]:
        plan, facts = self.plan, repr(replace(asset.facts, files={}))
        parts = self.score_parts[asset.name] = [facts, asset.check.to_numpy().tolist(), asset.faults]
        plan.assets[asset.name] = asset.facts
        for estimator, reason in asset.faults.items():
            plan.unscored[asset.name, estimator] = reason
        for estimator, series in asset.series.items():
            if reason := why_not_scored(self.study, series, asset.facts.test_start):
                plan.unscored[asset.name, estimator] = reason
            digests = {name: frame_digest(series[[name]]) for name in series}
            for task in tasks_of(self.study, asset.name, estimator):
                try:
                    if not task.leaf.is_panel:
                        check_history(series, task.protocol.min_train, task.protocol.min_train)
                    columns = needed_columns(self.leaf(task.leaf).model, series)
                except Exception as error:  # A user's model can raise anything.
                    parts.append(plan.faults.setdefault(task, reason_of(error)))
                    continue
                recipe, data = self._recipe(task), digest([digests[name] for name in ["time", *columns]])
                if task.leaf.is_panel:
                    continue
                parts.append(recipe + data)
                if (recipe, data) not in self.planned:
                    self.planned[recipe, data] = self._locate(task, recipe, data)
                    yield Work(task, self._seconds(task, self.planned[recipe, data], series[columns]))
                plan.walks[task] = self.planned[recipe, data]
        self.add_to_panels(asset)

    def add_to_panels(self, asset: Prepared | None) -> None:
        if asset is None:
            return
        for estimator, series in asset.series.items():
            for task in tasks_of(self.study, "", estimator):
                if task.leaf.is_panel and replace(task, asset=asset.name) not in self.plan.faults:
                    self.panels.setdefault(task, {})[asset.name] = frame_digest(series)
                    self.plan.panels.setdefault(task, {})[asset.name] = asset.facts.market

    def finish(self) -> Iterator[Work]:
        """Add the panel models, each of which is one walk for all assets, and the keys of the scores."""
        plan = self.plan
        for shared, members in self.panels.items():
            recipe = self._recipe(shared)
            data, served = digest(members, plan.panels[shared]), [name for name in members if name in plan.assets]
            is_new = (recipe, data) not in self.planned
            walk = self.planned.setdefault((recipe, data), self._locate(shared, recipe, data))
            for name in served:
                plan.walks[replace(shared, asset=name)] = walk
                self.score_parts[name].append(recipe + data)
            if is_new and served:
                seconds = PANEL_SECONDS * sum(plan.assets[name].periods for name in served) + 1
                yield Work(replace(shared, asset=served[0]), 0.0 if walk.file.exists() else seconds)
        settings = _scoring_settings(self.study)
        plan.score_keys = {name: digest(parts, settings) for name, parts in self.score_parts.items()}

    def _recipe(self, task: Task) -> str:
        leaf, study = self.leaf(task.leaf), self.study
        # An imported file is searched by name.
        names = [task.asset, task.estimator, len(study.assets) > 1, len(study.estimators) > 1]
        labels = names if isinstance(leaf.model, Imported) else []
        gpu = study.settings.gpu and leaf.runtime == "network"
        return digest(
            leaf.code, leaf.settings, repr(study.estimators[task.estimator]), asdict(task.protocol), gpu, labels
        )

    def _stored(self, recipe: str) -> dict[str, Path]:
        """A recipe's files, each under the digest of its data and under `-` and its asset's name."""
        files = list((self.plan.store / "walks" / recipe).glob("[!.]*"))
        return {key: file for file in files for key in (file.name.partition("-")[0], "-" + file.name.partition("-")[2])}

    def _locate(self, task: Task, recipe: str, data: str) -> StoredWalk:
        leaf, stored = self.leaf(task.leaf), self.stored(recipe)
        file = stored.get(data, self.plan.store / "walks" / recipe / f"{data}-{task.asset}")
        if data in stored and not store.is_whole(file):
            file.unlink()
        earlier = None if data in stored else stored.get(f"-{task.asset}")
        return StoredWalk(file, earlier, leaf.code, leaf.runtime, self.study.settings.gpu and leaf.runtime == "network")

    def _seconds(self, task: Task, walk: StoredWalk, inputs: pd.DataFrame) -> float:
        """The rough work that is left, and 0 if there is none."""
        if walk.file.exists():
            return 0.0
        model, protocol = self.leaf(task.leaf).model, task.protocol
        old, fits = (store.find(walk.earlier) if walk.earlier else None) or ({}, {})
        done = unchanged_rows(old, scale_free(inputs)) if fits and "time" in inputs else 0
        schedule = protocol.schedule(len(inputs), model.refit_every)
        thousands = (schedule.ends - schedule.starts)[schedule.ends >= done] / 1000
        return float(0.02 + model.refit_seconds * (1 + thousands).sum())


def _leaf(entrant: Entrant) -> Leaf:
    model, settings = entrant.model, json.loads(entrant.settings)
    if isinstance(model, Imported):
        del settings["path"]
    runtime: Runtime = "network" if is_network(entrant) else "plugin" if plugin_file(entrant.kind) else "builtin"
    return Leaf(model, model_digest(entrant), runtime, settings)


def _scoring_settings(study: Study) -> str:
    leaves = list(dict.fromkeys(leaf for entrant in study.models.values() for leaf in entrant.leaves))

    def structure(entrant: Entrant) -> object:
        parts = [(part.name, structure(part.entrant)) for part in entrant.parts] or leaves.index(entrant)
        return Path(entrant.kind).name, entrant.family, entrant.mixing, entrant.refit_every, parts

    settings = study.settings.model_dump(mode="json", include={*Scoring.model_fields, "variants"})
    models = [(name, structure(entrant)) for name, entrant in study.models.items()]
    return digest(settings, models, list(study.estimators), source_digest("volgrid.pipeline.scoring"))


def _add_stage_keys(plan: Plan) -> None:
    published = [file_digest(path) for path in sorted(bundled("data/published").glob("*.csv"))]
    issues = [path.name for path in ledger_files(plan.root)]
    outlook = digest(list(plan.score_keys.items()), plan.stale, source_digest("volgrid.pipeline.tables"))
    tables = digest(outlook, plan.refused, published, issues)
    plan.stage_keys |= {"tables": tables, OUTLOOK_STAGE: outlook}
    shown = plan.study.settings.model_dump(
        mode="json", exclude={"assets", "predictors", "events", "models", "portfolios"}
    )
    for section in SECTIONS:
        code = source_digest(f"volgrid.report.figures.{section}", "volgrid.pipeline.figures")
        plan.stage_keys[section] = digest(tables, shown, code)
    templates = [file_digest(path) for path in sorted((PACKAGE / "report" / "templates").iterdir())]
    files = [facts.files for facts in plan.assets.values()]
    plan.stage_keys["report"] = digest(
        plan.stage_keys,
        asdict(report_provenance(plan.study)),
        files,
        templates,
        source_digest("volgrid.pipeline.report"),
    )
