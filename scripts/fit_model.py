"""Walk one model forward over one estimator's series of a shard of assets, and write its forecasts as parquet."""

from volgrid.pipeline.forecast_jobs import forecast_shard
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.walk_cache import WalkCache

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    saved = WalkCache(stored, snakemake.wildcards.model, snakemake.wildcards.estimator, snakemake.params.source)
    forecast_shard(
        saved,
        snakemake.params.assets,
        snakemake.input.training,
        snakemake.output.forecasts,
        gpus=snakemake.resources.gpu,
        is_last_attempt=snakemake.resources.attempts_left == 0,
    )
