"""Fail if the study's results list any failed asset or model, so that Snakemake's exit status says so.

Snakemake runs this for the rule `check_failures` in workflow/rules/publish.smk. It runs last, once everything that
could be made has been published.
"""

from volgrid.core.errors import VolgridError
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.plan import JobPlan
from volgrid.pipeline.publishing import FAILURES_TABLE, has_failures

with logged(snakemake.log[0]):
    root = JobPlan.read(snakemake.params.plan_file).root
    if has_failures(root):
        raise VolgridError(f"part of the study failed, and is listed in {root / FAILURES_TABLE}")
