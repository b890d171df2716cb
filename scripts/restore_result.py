"""Put back a table, figure or report that was asked for by name: restore_result.py PLAN PLAN_ID FILE"""

import sys
from pathlib import Path

from volgrid.pipeline.job import watch_parent
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.publishing import restore

if __name__ == "__main__":
    watch_parent()
    plan_file, plan_id, file = sys.argv[1:]
    restore(Plan.load(plan_file, plan_id), Path(file))
