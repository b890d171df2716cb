"""Give each asset with a short history the rescaled forecasts and returns of older assets of similar volatility.

Snakemake runs this for the rule `build_proxy_history` in workflow/rules/forecast.smk, after all the `fit_*` jobs of a
model such as `pooled`. This proxy history supplies the past forecast errors for the asset's interval, VaR and ES.
"""

from volgrid.pipeline.forecast_jobs import build_proxy_history
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.walk_cache import WalkCache

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    walk_cache = WalkCache(stored, snakemake.wildcards.model, snakemake.wildcards.estimator, snakemake.params.source)
    build_proxy_history(
        walk_cache, snakemake.input.training[0], snakemake.input.forecasts, snakemake.output.proxy_history
    )
