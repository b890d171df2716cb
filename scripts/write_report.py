"""Write report.html: write_report.py PLAN PLAN_ID"""

import sys

from volgrid.pipeline.job import watch_parent
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.report import write_report

if __name__ == "__main__":
    watch_parent()
    plan_file, plan_id = sys.argv[1:]
    write_report(Plan.load(plan_file, plan_id))
