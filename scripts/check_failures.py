"""Fail if the study lists any failed asset or model."""

from volgrid.core.errors import VolgridError
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.publishing import FAILURES, has_failures

with logged(snakemake.log[0]):
    results = Plan.read(snakemake.params.plan_file).root
    if has_failures(results):
        raise VolgridError(f"part of the study failed, and is listed in {results / FAILURES}")
