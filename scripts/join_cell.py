"""Write one cell that was asked for by name: join_cell.py PLAN PLAN_ID FILE"""

import sys
from pathlib import Path

from volgrid.pipeline.job import watch_parent
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.scoring import write_cell

if __name__ == "__main__":
    watch_parent()
    plan_file, plan_id, file = sys.argv[1:]
    write_cell(Plan.load(plan_file, plan_id), Path(file))
