# Functions through which the rules read the study's plan. `VOLGRID` is the WorkflowStudy that the Snakefile makes.

from volgrid.pipeline.plan import STAGES
from volgrid.pipeline.publishing import stage_of


def planned_job(wildcards):
    """Return the planned job whose output has this key in its name."""
    return VOLGRID.job(wildcards.key)


def planned_input(name):
    """Return an input function that gives the output folders which the plan lists under this name."""
    return lambda wildcards: planned_job(wildcards).inputs[name]


def planned_param(name):
    return lambda wildcards: planned_job(wildcards).params[name]


def planned_megabytes(wildcards, attempt):
    """Return the memory to ask for. It doubles with each retry, as does the run time."""
    return int(planned_job(wildcards).needs.megabytes) * 2 ** (attempt - 1)


def planned_minutes(wildcards, attempt):
    return int(planned_job(wildcards).needs.minutes) * 2 ** (attempt - 1)


def outputs_of_stage(stage):
    """Return the output folders that hold the results of one stage of publishing, such as the figures."""
    return [job.output for job in VOLGRID.plan.jobs_of(*STAGES[stage])]


def earlier_stage(wildcards):
    """Return the file that marks the stage before this one as published.

    Stages are published one after another, since they share one list of published files.
    """
    stages = list(STAGES)
    return VOLGRID.store / "runs" / wildcards.plan / stages[stages.index(wildcards.stage) - 1]


def inputs_of_result(wildcards):
    """Return the inputs of a result that is asked for by name.

    The file `planned` is newer than any result of an earlier plan, so Snakemake takes no such result for current.
    """
    stage = stage_of(wildcards.result)
    run_folder = VOLGRID.plan.run_folder
    return {"folders": outputs_of_stage(stage), "planned": run_folder / "planned", "published": run_folder / stage}
