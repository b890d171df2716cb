"""Stack all assets' tables into the study's tables, rank the models, and recommend one.

Snakemake runs this for the rule `rank_models` in workflow/rules/evaluate.smk. If `volgrid update` has recorded its
forecasts in the study's ledger, this also scores those forecasts against their outcomes.
"""

from volgrid.monitoring.issue_scores import score_issues
from volgrid.monitoring.ledger.issues import read_issues
from volgrid.pipeline.asset_jobs import ScoreFolders
from volgrid.pipeline.forecast_files import ForecastFolders
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.table_files import save_tables
from volgrid.results.scores import aggregate

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    folders = [*snakemake.input.losses, *snakemake.input.tests, *snakemake.input.risk, *snakemake.input.portfolios]
    tables = aggregate(stored.study, stored.data, ScoreFolders(stored, folders))
    run = ForecastFolders(stored.study, snakemake.input.forecasts).build_run(stored)
    ledger_scores = score_issues(run, read_issues(stored.root))
    if ledger_scores is not None:
        tables["ledger"] = ledger_scores
    save_tables(tables, snakemake.output.tables)
