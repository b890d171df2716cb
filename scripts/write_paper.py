"""Write the LaTeX tables for a paper, and a paper.tex that gathers them with the figures.

Snakemake runs this for the rule `write_paper` in workflow/rules/report.smk. Its output is empty if nothing could be
scored.
"""

from pathlib import Path

from volgrid.pipeline import store
from volgrid.pipeline.asset_jobs import ScoreFolders
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.table_files import CAPTIONS, stored_findings
from volgrid.report.paper.writing import write_paper_tables

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    scores = ScoreFolders(stored, snakemake.input.scores)
    findings = stored_findings(stored, snakemake.input.tables, scores)
    with store.new_folder(snakemake.output.paper) as folder:
        if findings:
            write_paper_tables(findings, folder, store.load(Path(snakemake.input.figures[0], CAPTIONS)))
