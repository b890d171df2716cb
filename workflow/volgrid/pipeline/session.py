"""Start a run: take the study's lock, fetch missing prices and make the plan."""

import fcntl
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from volgrid.errors import VolgridError
from volgrid.pipeline.plan import Plan

if TYPE_CHECKING:
    from volgrid.study import Study


def hold_lock(name: str) -> None:
    """The system releases this lock when the process ends, however it ends."""
    root = Plan.file_of(name).parents[1]
    root.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(root / ".lock", os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise VolgridError(f"another run is using {root}; wait for it to end, or stop it") from None


def fetch_prices(study: "Study", refresh: bool = False) -> None:
    from volgrid.io.yahoo import download

    for asset in study.assets.values():
        if asset.ticker and (refresh or not Path(asset.path[0]).exists()):
            download(asset.ticker, Path(asset.path[0]))


def start_run(study: "Study", refresh: bool = False) -> Plan:
    from volgrid.pipeline.planning import make_plan

    hold_lock(study.settings.name)
    fetch_prices(study, refresh)
    plan = make_plan(study)
    plan.save()
    return plan


def open_plan(config: Mapping[str, Any], config_files: Sequence[Path], is_main: bool, is_dry: bool) -> Plan:
    """The Snakefile's plan. `volgrid run` has made it already, and a cluster job must only read it."""
    if "plan" in config:
        plan = Plan.load(Path(config["plan"]))
    elif not is_main:
        plan = Plan.load(Plan.file_of(config.get("name", "demo")))
    else:
        plan = _plan_from_config(config, config_files)
    if is_main and not is_dry:
        from volgrid.pipeline.publishing import withdraw_stale

        withdraw_stale(plan)
    return plan


def _plan_from_config(config: Mapping[str, Any], config_files: Sequence[Path]) -> Plan:
    from volgrid.study import find_study, load_study

    overrides = dict(config)
    data_dir = overrides.pop("data_dir", None)
    try:
        path = Path(config_files[-1]) if config_files else find_study("demo")
        return start_run(load_study(path, Path(data_dir) if data_dir else None, overrides))
    except VolgridError as error:
        raise SystemExit(f"Error: {error}") from None
