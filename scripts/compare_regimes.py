"""Compare the models within each regime, for a shard of assets."""

from volgrid.pipeline.asset_jobs import score_shard
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    assets, recipe = snakemake.params.assets, snakemake.params.recipe
    score_shard(stored, "regimes", assets, snakemake.input.forecasts, recipe, snakemake.output.tables)
