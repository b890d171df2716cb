"""Make the outlook, the stress tests and the backtests of one portfolio."""

from volgrid.pipeline.asset_jobs import score_portfolio
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    score_portfolio(stored, snakemake.wildcards.portfolio, snakemake.input.forecasts, snakemake.output.tables)
