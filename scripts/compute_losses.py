"""Pair each forecast with its outcome, and compute losses and fit diagnostics, for a shard (a group of assets).

Snakemake runs this for the rule `compute_losses` in workflow/rules/evaluate.smk. It reads the assets' stored forecasts,
and its tables go to `rank_models`.
"""

from volgrid.pipeline.asset_jobs import score_shard
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study

with logged(snakemake.log[0]):
    score_shard(
        open_study(snakemake.input.study),
        topic="losses",
        assets=snakemake.params.assets,
        forecast_folders=snakemake.input.forecasts,
        scoring_digest=snakemake.params.scoring_digest,
        output=snakemake.output.tables,
    )
