"""Tell Snakemake what is left to do. It is decided from the files' contents, never from their times."""

import shutil

from volgrid.files import digest
from volgrid.pipeline import store
from volgrid.pipeline.batching import score_batches
from volgrid.pipeline.plan import OUTLOOK_STAGE, STAGES, Plan
from volgrid.pipeline.publishing import is_current
from volgrid.pipeline.scoring import is_scored


def schedule(plan: Plan, cores: int) -> None:
    """Add the scoring batches, mark the jobs that are done, and save the plan. Only `store/` is written to."""
    unfitted = {asset for batch in plan.fit_batches.values() if batch.seconds for asset in batch.assets}
    unscored = {n for n in plan.score_keys if unfitted.intersection(plan.assets_behind(n)) or not is_scored(plan, n)}
    plan.score_batches = score_batches(plan, unscored, cores)
    stages = _current_stages(plan) if not unscored else []
    batches = [(name, batch.assets, batch.seconds) for name, batch in (plan.fit_batches | plan.score_batches).items()]
    plan.id = digest(plan.stage_keys, list(plan.fit_batches), batches, stages)[:12]
    is_new = not plan.jobs.exists() or len(stages) < len(STAGES) or not store.is_whole(plan.file)
    shutil.rmtree(plan.jobs.parent, ignore_errors=True)
    done = [plan.fit_marker(name) for name, batch in plan.fit_batches.items() if not batch.seconds]
    done += [plan.score_marker(name) for name, batch in plan.score_batches.items() if not batch.seconds]
    for marker in [*done, *map(plan.stage_marker, stages)]:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    # A result that is asked for by name is out of date if it is older than this file.
    if is_new:
        (plan.store / "changed").touch()
    store.save(plan.file, plan)


def _current_stages(plan: Plan) -> list[str]:
    if not (is_current(plan, "tables") and is_current(plan, OUTLOOK_STAGE) and store.is_whole(plan.summary)):
        return []
    stages = [stage for stage in STAGES if is_current(plan, stage)]
    return stages if len(stages) == len(STAGES) else [stage for stage in stages if stage != "report"]
