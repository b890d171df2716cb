"""One use of a study's results folder: lock it, read the prices into its store, and plan the jobs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from volgrid.core.errors import Notice, VolgridError, notice_of
from volgrid.data.sessions import NOW, AsOf
from volgrid.engine.steps import needed_columns
from volgrid.monitoring.ledger.issues import LastIssues, latest_issues
from volgrid.monitoring.ledger.splits import with_pending_splits
from volgrid.pipeline import locking, store
from volgrid.pipeline.digests import source_digest
from volgrid.pipeline.ownership import refuse_other_study
from volgrid.pipeline.plan import STORED_STUDY, Plan, root_of
from volgrid.pipeline.planning import plan_study
from volgrid.pipeline.publishing import has_lost_files
from volgrid.pipeline.reading import fetch_prices, stored_data
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.results.scores import failure_lines, failures_table
from volgrid.run.walks import tasks_of
from volgrid.study.definition import load_study


@dataclass(frozen=True)
class Request:
    """A study file, and how to run it."""

    file: Path
    data_dir: Path | None = None
    overwrite: bool = False
    overrides: Mapping[str, Any] | None = None
    as_of: AsOf = NOW


class Session:
    """Making one reads the study file, and no prices."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.study = replace(load_study(request.file, request.data_dir, request.overrides), as_of=request.as_of)
        self.root = root_of(self.study.settings.name)

    def prepare(self, cores: int, refresh: bool = False) -> tuple[StoredStudy, Plan]:
        """Lock the folder, read the prices and plan the jobs. This changes no result, so a dry run may do it too."""
        locking.hold_lock(self.root)
        stored = self._read(cores, refresh)
        if not self.study.as_of.is_update:
            stored.data.refuse_unread()
        return stored, self.plan(stored)

    def _read(self, cores: int, refresh: bool) -> StoredStudy:
        """Fetch missing prices, and read and check them all. Every fault in the data is found here."""
        study = self.study
        frames = store.FrameFolder(self.root / "store" / "data" / source_digest("volgrid.pipeline.reading"))
        data = stored_data(study, frames, cores, fetch_prices(study, refresh))
        if any(book.quantities for book in data.portfolios.values()):
            data = with_pending_splits(data, self.last_issues.headlines(next(iter(study.estimators))))
        return StoredStudy(self.request.file, study, data, frames.folder)

    @cached_property
    def last_issues(self) -> LastIssues:
        return latest_issues(self.root)

    def plan(self, stored: StoredStudy) -> Plan:
        """List the jobs, and save them and the study for Snakemake.

        A plan like the last one keeps that one's name, so that nothing is published again.
        """
        study, data = stored.study, stored.data
        tasks = (task for asset in data.assets for task in tasks_of(study, data, asset))
        if not any(t.window_spec.min_train <= data.assets[t.asset].series[t.estimator].periods for t in tasks):
            raise VolgridError("\n".join(failure_lines(known_failures(stored))))
        if not self.request.overwrite:
            refuse_other_study(stored)
        last = Plan.find(self.root)
        plan = plan_study(stored, last)
        plan = last if last and last == plan and not has_lost_files(last) else plan
        store.save(self.root / STORED_STUDY, stored)
        plan.save()
        return plan


def known_failures(stored: StoredStudy) -> pd.DataFrame:
    """The rows of `failures` that the data alone decide."""
    study, rows = stored.study, []

    @cache
    def lacks_columns(model: str, columns: tuple[str, ...]) -> Notice | None:
        try:
            for leaf in study.models[model].leaves:
                needed_columns(leaf.model, columns)
        except Exception as error:  # A user's model can raise anything.
            return notice_of(error)
        return None

    for (name, facts), estimator, model in product(stored.data.assets.items(), study.estimators, study.models):
        series = facts.series.get(estimator)
        if reason := (series.unscored or lacks_columns(model, series.columns)) if series else facts.faults[estimator]:
            rows.append((name, estimator, model, reason))
    return failures_table(study, stored.data, pd.DataFrame(rows))
