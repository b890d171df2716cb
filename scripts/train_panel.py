"""Train one model of all assets, for one estimator."""

from volgrid.pipeline.forecast_jobs import train_panel
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.walk_cache import WalkCache

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    saved = WalkCache(stored, snakemake.wildcards.model, snakemake.wildcards.estimator, snakemake.params.source)
    train_panel(saved, snakemake.output.training)
