"""Stack all assets' comparisons by regime, and name each family's best model in each regime.

Snakemake runs this for the rule `tabulate_regimes` in workflow/rules/evaluate.smk. It makes no tables if no model could
be ranked.
"""

from volgrid.pipeline.asset_jobs import ScoreFolders
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.table_files import save_tables, stored_tables
from volgrid.results.scores import regime_tables

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    leaderboard = stored_tables(snakemake.input.rankings).get("leaderboard")
    scores = ScoreFolders(stored, snakemake.input.regimes)
    save_tables(
        {} if leaderboard is None else regime_tables(stored.study, leaderboard, scores), snakemake.output.tables
    )
