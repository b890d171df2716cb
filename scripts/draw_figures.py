"""Draw one section of figures: draw_figures.py PLAN PLAN_ID SECTION"""

import sys

from volgrid.pipeline.figures import draw_figures
from volgrid.pipeline.job import watch_parent
from volgrid.pipeline.plan import Plan

if __name__ == "__main__":
    watch_parent()
    plan_file, plan_id, section = sys.argv[1:]
    draw_figures(Plan.load(plan_file, plan_id), section)
