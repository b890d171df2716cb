"""Write report.html: write_report.py PLAN"""

from pathlib import Path

from volgrid.pipeline.job import start_job
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.report import write_report

(plan_file,) = start_job()
write_report(Plan.load(Path(plan_file)))
