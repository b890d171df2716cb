"""volgrid's grid. From a checkout: snakemake --cores N [--configfile STUDY] [--config data_dir=DIR]."""

import os

from volgrid.pipeline import jobs, publishing
from volgrid.pipeline.manifest import RUNTIMES, STAGES
from volgrid.pipeline.session import open_session

session = open_session(config, workflow.configfiles)
STORE, LOGS = session.root / "store", session.root / "logs"


include: "workflow/rules/manifest.smk"
include: "workflow/rules/grid.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    localrule: True
    input:
        all_outputs,


onstart:
    session.begin()


onsuccess:
    session.finish()
    session.exit_on_failures()


onerror:
    session.finish()
