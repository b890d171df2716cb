"""Make all the refits of a model such as `pooled`, which learns from all assets, for one estimator.

Snakemake runs this for the rule `train_panel` in workflow/rules/forecast.smk. The model's `fit_*` jobs then forecast
each group of assets from these fits.
"""

from volgrid.pipeline.forecast_jobs import train_panel
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.walk_cache import WalkCache

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    walk_cache = WalkCache(stored, snakemake.wildcards.model, snakemake.wildcards.estimator, snakemake.params.source)
    train_panel(walk_cache, snakemake.output.training, is_last_attempt=snakemake.resources.attempts_left == 0)
