"""Start a run: take the study's lock, fetch missing prices and make the plan."""

import fcntl
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from volgrid.api.outlook import failures_table
from volgrid.errors import VolgridError
from volgrid.evaluation.columns import from_rows
from volgrid.io.yahoo import DownloadFailed, ensure_download
from volgrid.pipeline.ownership import refuse_other_study, refuse_second_ledger
from volgrid.pipeline.plan import Plan, root_of
from volgrid.pipeline.planning import make_plan
from volgrid.pipeline.preparation import Tell
from volgrid.pipeline.scheduling import schedule
from volgrid.report.failures import failure_lines
from volgrid.study import Study, find_study, load_study


@dataclass(frozen=True)
class Request:
    """A study file, and how to run it. `issues` says that the run adds to the ledger."""

    file: Path
    data_dir: Path | None = None
    cores: int = 1
    refresh: bool = False
    overwrite: bool = False
    overrides: Mapping[str, Any] | None = None
    issues: bool = False


def hold_lock(name: str) -> None:
    """The system releases this lock when the process ends, however it ends."""
    root = root_of(name)
    root.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(root / ".lock", os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise VolgridError(f"another run is using {root}; wait for it to end, or stop it") from None


def fetch_prices(study: Study, refresh: bool = False) -> dict[str, DownloadFailed]:
    """Download what is missing. Returns the failures, by asset."""
    failed = {}
    for name, asset in study.assets.items():
        if asset.ticker:
            try:
                ensure_download(asset.ticker, Path(asset.path[0]), refresh)
            except DownloadFailed as failure:
                failed[name] = failure
    return failed


def start_run(request: Request, tell: Tell = lambda text: None) -> Plan:
    study = load_study(request.file, request.data_dir, request.overrides)
    if request.issues:
        refuse_second_ledger(request.file, study.settings.name)
    hold_lock(study.settings.name)
    plan = make_plan(study, request.cores, tell, fetch_prices(study, request.refresh))
    plan.source = request.file
    if not plan.walks:
        raise VolgridError("\n".join(failure_lines(known_failures(plan))))
    if not request.overwrite:
        refuse_other_study(plan)
    schedule(plan, request.cores)
    return plan


def known_failures(plan: Plan) -> pd.DataFrame:
    """The rows of `failures` that the data alone decide."""
    rows = []
    for asset, estimator in ((asset, estimator) for asset in plan.assets for estimator in plan.study.estimators):
        for model, entrant in plan.study.models.items():
            faults = [plan.fault(asset, estimator, leaf) for leaf in entrant.leaves[: 1 if entrant.is_panel else None]]
            if reason := next(filter(None, faults), plan.unscored.get((asset, estimator))):
                rows.append({"asset": asset, "estimator": estimator, "model": model, "reason": reason})
    return failures_table(plan.study, [from_rows(rows)], plan.refused)


def open_plan(config: Mapping[str, Any], config_files: Sequence[Path], is_main: bool, cores: int) -> Plan:
    """The Snakefile's plan. `volgrid run` has made it already, and a cluster job must only read it."""
    if "plan" in config:
        return Plan.load(config["plan"])
    overrides = {key: value for key, value in config.items() if key not in ("data_dir", "overwrite")}
    try:
        if "study" in config:
            file, overrides = find_study(str(config["study"])), {}
        else:
            file = Path(config_files[-1]) if config_files else find_study("demo")
        data_dir = Path(config["data_dir"]) if config.get("data_dir") else None
        if not is_main:
            return Plan.load(Plan.file_of(load_study(file, data_dir, overrides).settings.name))
        return start_run(Request(file, data_dir, cores, overwrite=bool(config.get("overwrite")), overrides=overrides))
    except VolgridError as error:
        raise SystemExit(f"Error: {error}") from None
