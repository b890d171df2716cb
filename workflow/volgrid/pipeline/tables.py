"""The tables job: all assets' scores together, as CSV and LaTeX."""

from volgrid.evaluation.replication import replication_tables
from volgrid.evaluation.summary import PER_TARGET, summary_tables
from volgrid.pipeline.frames import read_frames, stack, write_frames
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.publishing import publish
from volgrid.report.tables import write_table


def write_tables(plan: Plan) -> None:
    scores = []
    for asset in plan.assets:
        frames = read_frames(plan.scores(asset))
        scores.append(
            {name: frame for name, frame in frames.items() if name == "scored_losses" or name not in PER_TARGET}
        )
    tables = {name: stack([frames[name] for frames in scores]) for name in scores[0]}
    windows = {name: estimator["window"] for name, estimator in plan.estimators.items()}
    families = {name: model["family"] for name, model in plan.models.items()}
    tables |= summary_tables(tables, windows, families, plan.scoring["benchmark"])
    if plan.scoring["replicates"]:
        tables |= replication_tables(plan.scoring["replicates"], tables)
    del tables["scored_losses"]
    if not str(plan.scoring["replicates"]).startswith("copper"):
        del tables["copper_losses"]
    write_frames(plan.summary, tables)
    with publish(plan, "tables") as folder:
        for name, table in tables.items():
            write_table(table, folder / "tables" / name)
