"""Give each young asset of a panel a track record, from the forecasts of older assets."""

from volgrid.pipeline.forecast_jobs import lend_history
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.walk_cache import WalkCache

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    saved = WalkCache(stored, snakemake.wildcards.model, snakemake.wildcards.estimator, snakemake.params.source)
    lend_history(saved, snakemake.input.training[0], snakemake.input.forecasts, snakemake.output.borrowed)
