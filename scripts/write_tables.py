"""Write the tables and the outlook: write_tables.py PLAN PLAN_ID"""

import sys

from volgrid.pipeline.job import watch_parent
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.tables import write_tables

if __name__ == "__main__":
    watch_parent()
    plan_file, plan_id = sys.argv[1:]
    write_tables(Plan.load(plan_file, plan_id))
