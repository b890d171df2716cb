"""Write the LaTeX tables for a paper, and a paper.tex that gathers them with the figures."""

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
    with store.new_folder(Path(snakemake.output.paper)) as folder:
        if findings:
            write_paper_tables(findings, folder, store.load(Path(snakemake.input.figures[0], CAPTIONS)))
