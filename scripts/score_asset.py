"""Score one asset: score_asset.py PLAN ASSET"""

from pathlib import Path

from volgrid.pipeline.job import start_job
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.scoring import score_asset

plan_file, asset = start_job()
score_asset(Plan.load(Path(plan_file)), asset)
