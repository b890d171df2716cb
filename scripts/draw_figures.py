"""Draw the study's figures as PNG and PDF, and save their captions for the paper and the report.

Snakemake runs this for the rule `draw_figures` in workflow/rules/report.smk. It draws none if nothing could be scored.
"""

from volgrid.pipeline import store
from volgrid.pipeline.asset_jobs import ScoreFolders
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.table_files import CAPTIONS, stored_findings
from volgrid.report.figures.gallery import save_figures

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    scores = ScoreFolders(stored, snakemake.input.scores)
    findings = stored_findings(stored, snakemake.input.tables, scores)
    with store.new_folder(snakemake.output.figures) as folder:
        store.save(folder / CAPTIONS, save_figures(findings, folder) if findings else [])
