"""Set each forecast beside what happened, and compute the losses and the fits' diagnostics, for a shard of assets."""

from volgrid.pipeline.asset_jobs import score_shard
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    assets, recipe = snakemake.params.assets, snakemake.params.recipe
    score_shard(stored, "losses", assets, snakemake.input.forecasts, recipe, snakemake.output.tables)
