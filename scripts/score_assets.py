"""Write the cells and scores of a batch of assets: score_assets.py PLAN PLAN_ID BATCH"""

import sys

from volgrid.pipeline.job import watch_parent
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.scoring import score_batch

if __name__ == "__main__":
    watch_parent()
    plan_file, plan_id, batch = sys.argv[1:]
    score_batch(Plan.load(plan_file, plan_id), batch)
