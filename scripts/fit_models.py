"""Walk a batch of models forward: fit_models.py PLAN PLAN_ID BATCH"""

import sys

from volgrid.pipeline.fitting import run_batches
from volgrid.pipeline.job import watch_parent
from volgrid.pipeline.plan import Plan

if __name__ == "__main__":
    watch_parent()
    plan_file, plan_id, batch = sys.argv[1:]
    run_batches(Plan.load(plan_file, plan_id), [batch], cores=1)
