"""Fail if the study lists any failed asset or model."""

from pathlib import Path

from volgrid.errors import VolgridError
from volgrid.job_log import logged
from volgrid.pipeline.publishing import FAILURES, has_failures

with logged(snakemake.log[0]):
    results = Path(snakemake.params.results)
    if has_failures(results):
        raise VolgridError(f"part of the study failed, and is listed in {results / FAILURES}")
