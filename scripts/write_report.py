"""Write the interactive report."""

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
    drawn = Path(snakemake.input.figures[0])
    pictures = [
        Picture(figure.name, figure.caption, (drawn / "figures" / f"{figure.name}.png").read_bytes())
        for figure in store.load(drawn / CAPTIONS)
    ]
    with store.new_folder(Path(snakemake.output.page)) as folder:
        if findings:
            page = render_page(findings, pictures, report_provenance(stored.study), scores.cell)
            (folder / "report.html").write_text(page, encoding="utf-8")
