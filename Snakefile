"""volgrid's grid. From a checkout: snakemake --cores N [--configfile STUDY] [--config data_dir=DIR]."""

import sys

from volgrid.pipeline import targets, tidying
from volgrid.pipeline.plan import STAGES
from volgrid.pipeline.session import open_plan
from volgrid.report.figures import SECTIONS
from volgrid.resources import bundled

plan = open_plan(config, workflow.configfiles, workflow.is_main_process, workflow.resource_settings.cores or 1)
PYTHON, SCRIPTS, LOGS = sys.executable, bundled("scripts"), plan.root / "logs"
PLAN = [plan.file, plan.id]


include: "workflow/rules/resources.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/tables.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/targets.smk"


rule all:
    default_target: True
    localrule: True
    input:
        [plan.stage_marker(stage) for stage in STAGES],
        [report(file, category=category) for category, file in targets.shown_in_report(plan)],


onstart:
    tidying.begin(plan)


onsuccess:
    tidying.finish(plan)
    if "plan" not in config and targets.has_failures(plan):
        sys.exit(f"Part of the study failed: see {plan.root}/tables/failures.csv")


onerror:
    tidying.finish(plan)
