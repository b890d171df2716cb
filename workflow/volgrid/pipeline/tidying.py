"""What happens before a run's first job and after its last. A query, such as a dry run, reaches neither."""

import shutil
from pathlib import Path

from volgrid.api.folder import OUT_OF_DATE, OUTLOOK
from volgrid.files import PARTIAL, atomic
from volgrid.pipeline.ownership import claim
from volgrid.pipeline.plan import OUTLOOK_STAGE, STAGES, Plan
from volgrid.pipeline.provenance import write_provenance
from volgrid.pipeline.publishing import published_stages, read_receipt, withdraw

# What release 0.1 kept in the store.
OLD_STORE_PARTS = ("fits", "periods", "plan.json", "series", "staging")
# Walks that the study no longer needs stay, so that undoing a change is quick, up to the size of those that it needs.
LEAST_SPARE_BYTES = 100 * 10**6


def begin(plan: Plan) -> None:
    claim(plan)
    note_out_of_date(plan)
    shutil.rmtree(plan.root / "logs" / "models", ignore_errors=True)


def finish(plan: Plan) -> None:
    if plan.stage_marker("tables").exists():
        claim(plan)
        write_provenance(plan)
    if plan.stage_marker("report").exists():
        for stage in published_stages(plan.root) - {*STAGES, OUTLOOK_STAGE}:
            withdraw(plan.root, stage)
    note_out_of_date(plan)
    prune_store(plan)


def out_of_date(plan: Plan) -> list[str]:
    """The published results that come from an earlier state of the study or its data."""
    places = {"tables": "tables/ and forecasts/", "report": "report.html"}
    stale = published_stages(plan.root) & {stage for stage in STAGES if not plan.stage_marker(stage).exists()}
    outlook = read_receipt(plan.root, OUTLOOK_STAGE)
    names = [OUTLOOK] if outlook.files and not outlook.key.startswith(plan.stage_keys[OUTLOOK_STAGE]) else []
    return names + list(dict.fromkeys(places.get(stage, "figures/") for stage in STAGES if stage in stale))


def note_out_of_date(plan: Plan) -> None:
    if stale := out_of_date(plan):
        with atomic(plan.root / OUT_OF_DATE) as temporary:
            temporary.write_text(
                f"The study or its data have changed since these were made: {', '.join(stale)}.\n"
                "`volgrid run` brings them up to date, and removes this note.\n"
            )
    else:
        (plan.root / OUT_OF_DATE).unlink(missing_ok=True)


def prune_store(plan: Plan) -> None:
    for path in [*plan.root.rglob(f".*{PARTIAL}"), *plan.root.glob(f"ledger/*/.*{PARTIAL}")]:
        path.unlink(missing_ok=True)
    unneeded = {plan.store / name for name in OLD_STORE_PARTS}
    unneeded |= set(plan.store.glob("data/*")) - {file.parent for file in plan.data_files.values()}
    if plan.stage_marker("tables").exists():
        scores = {
            plan.scores(asset, partial) for asset in plan.score_keys for partial in (False, plan.has_failed_fits())
        }
        unneeded |= set(plan.store.glob("scores/*")) - {plan.summary, *scores}
    for path in [*unneeded, *_spare_walks(plan)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _spare_walks(plan: Plan) -> list[Path]:
    needed = {file for walk in plan.walks.values() for file in (walk.file, walk.earlier) if file and file.exists()}
    room = max(sum(file.stat().st_size for file in needed), LEAST_SPARE_BYTES)
    others = sorted(set(plan.store.glob("walks/*/*")) - needed, key=lambda file: -file.stat().st_mtime)
    return [file for file in others if (room := room - file.stat().st_size) < 0]
