"""Walk one model forward over one estimator's series of a shard (a group of assets), and write its forecasts.

Snakemake runs this for all the `fit_*` rules in workflow/rules/forecast.smk. It resumes from any saved fits, and writes
one parquet file for each series, which the scoring rules read.
"""

from volgrid.pipeline.forecast_jobs import forecast_shard
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.walk_cache import WalkCache

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    walk_cache = WalkCache(stored, snakemake.wildcards.model, snakemake.wildcards.estimator, snakemake.params.source)
    forecast_shard(
        walk_cache,
        snakemake.params.assets,
        snakemake.input.training,
        snakemake.output.forecasts,
        gpus=snakemake.resources.gpu,
        is_last_attempt=snakemake.resources.attempts_left == 0,
    )
