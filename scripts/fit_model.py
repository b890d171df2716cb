"""Walk one model forward: fit_model.py PLAN FIT"""

from pathlib import Path

from volgrid.pipeline.fitting import fit_model
from volgrid.pipeline.job import start_job
from volgrid.pipeline.plan import Plan

plan_file, name = start_job()
plan = Plan.load(Path(plan_file))
fit_model(plan.fits[name], plan.series(plan.fits[name]["series"]), plan.fit(name))
