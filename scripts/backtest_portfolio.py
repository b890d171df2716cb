"""Make the outlook, the stress tests and the backtests of one portfolio.

Snakemake runs this for the rule `backtest_portfolio` in workflow/rules/evaluate.smk. It reads the stored forecasts of
the portfolio's assets, and its tables go to `rank_models`.
"""

from volgrid.pipeline.asset_jobs import score_portfolio
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    score_portfolio(stored, snakemake.wildcards.portfolio, snakemake.input.forecasts, snakemake.output.tables)
