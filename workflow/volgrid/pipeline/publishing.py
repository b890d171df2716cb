"""Put tables, figures and the report in place, and withdraw whatever the plan no longer vouches for.

A stage lists its files in a journal before it moves them in, and leaves a receipt once all are there. Only listed
files and recognised cells are ever deleted.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from volgrid.files import PARTIAL, atomic, write_json
from volgrid.pipeline.cells import recorded_key
from volgrid.pipeline.plan import Plan


@contextmanager
def publish(plan: Plan, stage: str, **details: Any) -> Iterator[Path]:
    """Yield an empty folder whose files then move into the results. The receipt holds the details."""
    receipt = plan.receipt(stage)
    staging, journal = plan.store / "staging" / receipt.stem, receipt.with_suffix(".files")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    yield staging
    files = sorted(str(path.relative_to(staging)) for path in staging.rglob("*") if path.is_file())
    write_json(journal, files)
    for name in files:
        with atomic(plan.root / name) as temporary:
            (staging / name).replace(temporary)
    write_json(receipt, details)
    shutil.rmtree(staging)


def read_receipt(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def withdraw_stale(plan: Plan) -> None:
    """Delete every output that is not the plan's, so that what remains is current even if this run fails."""
    for path in plan.root.rglob(f".*{PARTIAL}"):
        path.unlink(missing_ok=True)
    expected = {plan.cell(*cell): plan.cell_key(*cell) for cell in plan.cells()}
    for path in (plan.root / "forecasts").rglob("*.parquet"):
        if recorded_key(path) != expected.get(path):
            path.unlink()
    current = {plan.receipt(stage) for stage in plan.stage_keys}
    for journal in (plan.root / ".receipts").glob("*.files"):
        receipt = journal.with_suffix(".json")
        files = [plan.root / name for name in json.loads(journal.read_bytes()) if "../" not in name and name[0] != "/"]
        if receipt not in current or not all(path.exists() for path in [receipt, *files]):
            for path in [receipt, *files, journal]:
                path.unlink(missing_ok=True)
    derived = {
        plan.summary,
        *map(plan.scores, plan.assets),
        *(Path(facts["periods"]) for facts in plan.assets.values()),
    }
    for path in set(plan.store.glob("*/*.zip")) - derived:
        path.unlink()
    shutil.rmtree(plan.store / "staging", ignore_errors=True)
    for folder in sorted((plan.root / "forecasts").glob("**/"), reverse=True):
        with suppress(OSError):
            folder.rmdir()
