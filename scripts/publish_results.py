"""Put one stage's files among the results, in place of its earlier ones."""

from volgrid.job_log import logged
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.publishing import publish

with logged(snakemake.log[0]):
    publish(Plan.read(snakemake.params.plan_file), snakemake.params.stage, snakemake.input.folders)
