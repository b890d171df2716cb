"""Delete the outputs, logs and saved fits that the study no longer needs."""

from volgrid.pipeline.job_log import logged
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.pruning import prune

with logged(snakemake.log[0]):
    prune(Plan.read(snakemake.params.plan_file))
