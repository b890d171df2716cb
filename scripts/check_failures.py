"""Fail if the study lists any failed asset or model."""

import csv

from volgrid.errors import VolgridError
from volgrid.job_log import logged

with logged(snakemake.log[0]), open(snakemake.params.failures, encoding="utf-8", newline="") as table:
    if next(csv.DictReader(table), None):
        raise VolgridError(f"part of the study failed, and is listed in {snakemake.params.failures}")
