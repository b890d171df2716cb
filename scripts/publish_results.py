"""Link one stage's job outputs among the results that users read, in place of its earlier files.

Snakemake runs this for the rules `write_tables` and `publish_results` in workflow/rules/publish.smk. A stage is the
tables, the figures, the paper or the report.
"""

from volgrid.pipeline.job_log import logged
from volgrid.pipeline.plan import JobPlan
from volgrid.pipeline.publishing import FAILURES_TABLE, has_failures, publish

with logged(snakemake.log[0]) as terminal:
    plan = JobPlan.read(snakemake.params.plan_file)
    publish(plan, snakemake.params.stage, snakemake.input.folders)
    # A user's own rule may read these tables in a run that never comes to `check_failures`.
    if snakemake.params.stage == "tables" and has_failures(plan.root):
        print(f"Warning: the results lack the assets or models in {plan.root / FAILURES_TABLE}", file=terminal)
