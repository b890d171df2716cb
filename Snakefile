"""volgrid's grid. From a checkout: snakemake --cores N [--configfile STUDY] [--config data_dir=DIR]."""

import sys
from pathlib import Path

from volgrid.pipeline.plan import FIGURE_SECTIONS
from volgrid.pipeline.session import open_plan

plan = open_plan(config, workflow.configfiles, workflow.is_main_process, workflow.output_settings.dryrun)
PYTHON = sys.executable
SCRIPTS = Path(workflow.basedir, "scripts")
LOGS = plan.root / "logs"
CELLS = [plan.cell(*cell) for cell in plan.cells()]


wildcard_constraints:
    asset="[^/]+",
    estimator="[^/]+",
    model="[^/]+",
    horizon=r"\d+",
    key="[0-9a-f]{20}",


include: "workflow/rules/resources.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/cells.smk"
include: "workflow/rules/tables.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    localrule: True
    input:
        CELLS,
        [plan.receipt(stage) for stage in plan.stage_keys],
