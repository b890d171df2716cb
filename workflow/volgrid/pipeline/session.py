"""Prepare a study for a run: lock its results folder, read its prices into the store (the cache), and plan its jobs.

`volgrid run` and `volgrid update` do this before anything is fitted, so that bad data are named at once. Under plain
`snakemake`, the Snakefile does it. None of it changes a published result.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from volgrid.core.errors import Notice, VolgridError, failure_notice
from volgrid.data.sessions import DEFAULT_AS_OF, AsOf
from volgrid.engine.model_calls import needed_columns
from volgrid.monitoring.ledger.issues import RecentIssues, read_recent_issues
from volgrid.monitoring.ledger.splits import with_pending_splits
from volgrid.pipeline import locking, store
from volgrid.pipeline.digests import source_digest
from volgrid.pipeline.ownership import refuse_other_study
from volgrid.pipeline.plan import STORED_STUDY, JobPlan, results_folder
from volgrid.pipeline.planning import plan_study
from volgrid.pipeline.publishing import has_lost_files
from volgrid.pipeline.stored_prices import fetch_prices, read_into_store
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.results.scores import failure_lines, failures_table
from volgrid.run.walk_tasks import tasks_for_asset
from volgrid.study.definition import load_study


@dataclass(frozen=True)
class RunRequest:
    """A study file, and the options with which to run it.

    Attributes
    ----------
    data_dir
        The folder from which the paths of data files start, if it is not the default.
    overwrite
        Whether to replace the results of another study of the same name.
    overrides
        Values that replace some of the file's top-level keys.
    as_of
        Whether this is `volgrid update`, and which day's close it expects.
    """

    file: Path
    data_dir: Path | None = None
    overwrite: bool = False
    overrides: Mapping[str, Any] | None = None
    as_of: AsOf = DEFAULT_AS_OF


class Session:
    """One command's use of a study and its results folder. Creating it reads the study file, but no prices."""

    def __init__(self, request: RunRequest) -> None:
        self.request = request
        self.study = replace(load_study(request.file, request.data_dir, request.overrides), as_of=request.as_of)
        self.root = results_folder(self.study.settings.name)

    def prepare(self, cores: int, refresh: bool = False) -> tuple[StoredStudy, JobPlan]:
        """Lock the folder, read and check the prices, and plan the jobs. `refresh` downloads all prices again."""
        locking.hold_lock(self.root)
        # The folder is named after the code that reads prices, so after a change in that code they are all read again.
        frames = store.FrameFolder(self.root / "store" / "data" / source_digest(read_into_store.__module__))
        data = read_into_store(self.study, frames, cores, fetch_prices(self.study, refresh))
        if any(portfolio.quantities for portfolio in data.portfolios.values()):
            data = with_pending_splits(data, self.last_issues.headlines(next(iter(self.study.estimators))))
        # `volgrid update` goes on without a portfolio that cannot be read, and reports it at the end.
        if not self.study.as_of.is_update:
            data.require_all_portfolios()
        stored = StoredStudy(self.request.file, self.study, data, frames.folder)
        return stored, self.plan(stored)

    @cached_property
    def last_issues(self) -> RecentIssues:
        """The latest entries of the ledger, in which `volgrid update` records its forecasts."""
        return read_recent_issues(self.root)

    def plan(self, stored: StoredStudy) -> JobPlan:
        """Plan the jobs, and save the plan and the study for Snakemake. Raise if no asset is long enough to fit."""
        study, data = stored.study, stored.data
        if not any(
            task.window_spec.min_train <= facts.series[task.estimator].periods
            for asset, facts in data.assets.items()
            for task in tasks_for_asset(study, data, asset)
        ):
            raise VolgridError("\n".join(failure_lines(known_failures(stored))))
        if not self.request.overwrite:
            refuse_other_study(stored)
        last = JobPlan.last_saved(self.root)
        plan = plan_study(stored, last)
        if last and last == plan and not has_lost_files(last):
            plan = last  # This keeps the plan's random name, so that nothing is published again.
        store.save(self.root / STORED_STUDY, stored)
        plan.save()
        return plan


def known_failures(stored: StoredStudy) -> pd.DataFrame:
    """Return the rows of the table `failures` that follow from the data alone, before anything is fitted."""
    study = stored.study

    @cache
    def why_columns_unsuitable(model: str, columns: tuple[str, ...]) -> Notice | None:
        try:
            for leaf in study.models[model].leaves:
                needed_columns(leaf.model, columns)
        except Exception as error:  # A user's model can raise anything.
            return failure_notice(error)
        return None

    rows = []
    for (asset, facts), estimator, model in product(stored.data.assets.items(), study.estimators, study.models):
        series = facts.series.get(estimator)
        if series is None:
            rows.append((asset, estimator, model, facts.faults[estimator]))
        elif reason := series.unscored_reason or why_columns_unsuitable(model, series.columns):
            rows.append((asset, estimator, model, reason))
    return failures_table(study, stored.data, pd.DataFrame(rows))
