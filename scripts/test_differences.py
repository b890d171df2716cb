"""Make the Diebold-Mariano tests, the model confidence sets and the other tests, for a shard of assets."""

from volgrid.pipeline.asset_jobs import score_shard
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    assets, recipe = snakemake.params.assets, snakemake.params.recipe
    score_shard(stored, "tests", assets, snakemake.input.forecasts, recipe, snakemake.output.tables)
