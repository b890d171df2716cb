"""Draw one section of figures: draw_figures.py PLAN SECTION"""

from pathlib import Path

from volgrid.pipeline.figures import draw_figures
from volgrid.pipeline.job import start_job
from volgrid.pipeline.plan import Plan

plan_file, section = start_job()
draw_figures(Plan.load(Path(plan_file)), section)
