"""Write the interactive report, report.html, with the figures embedded in it.

Snakemake runs this for the rule `write_report` in workflow/rules/report.smk. Its output is empty if nothing could be
scored.
"""

from pathlib import Path

from volgrid.pipeline import store
from volgrid.pipeline.asset_jobs import ScoreFolders
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.stored_study import open_study
from volgrid.pipeline.table_files import CAPTIONS, stored_findings
from volgrid.report.figures.saved_figures import Picture
from volgrid.report.page.rendering import render_page
from volgrid.results.provenance import report_provenance

with logged(snakemake.log[0]):
    stored = open_study(snakemake.input.study)
    scores = ScoreFolders(stored, snakemake.input.scores)
    findings = stored_findings(stored, snakemake.input.tables, scores)
    figures_output = Path(snakemake.input.figures[0])
    pictures = [
        Picture(figure.name, figure.caption, (figures_output / "figures" / f"{figure.name}.png").read_bytes())
        for figure in store.load(figures_output / CAPTIONS)
    ]
    with store.new_folder(snakemake.output.page) as folder:
        if findings:
            page = render_page(findings, pictures, report_provenance(stored.study), scores.cell)
            (folder / "report.html").write_text(page, encoding="utf-8")
