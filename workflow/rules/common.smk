from volgrid.pipeline.publishing import stage_of


def planned_job(wildcards):
    return VOLGRID.job(wildcards.key)


def planned_input(name):
    return lambda wildcards: planned_job(wildcards).inputs[name]


def planned_param(name):
    return lambda wildcards: planned_job(wildcards).params[name]


def planned_megabytes(wildcards, attempt):
    """Each retry asks for twice as much."""
    return int(planned_job(wildcards).needs.megabytes) * 2 ** (attempt - 1)


def planned_minutes(wildcards, attempt):
    return int(planned_job(wildcards).needs.minutes) * 2 ** (attempt - 1)


def outputs_of_stage(stage):
    """The outputs that hold the results of one stage of publishing."""
    return [job.output for job in VOLGRID.plan.of_rules(*VOLGRID.stages[stage])]


def earlier_stage(wildcards):
    """Stages are published one after another, since they share one list of published files."""
    stages = list(VOLGRID.stages)
    return VOLGRID.store / "runs" / wildcards.plan / stages[stages.index(wildcards.stage) - 1]


def inputs_of_result(wildcards):
    """The file `planned` is newer than any result of an earlier plan, so Snakemake takes none of those for current."""
    stage = stage_of(wildcards.result)
    run = VOLGRID.plan.run_folder
    return {"folders": outputs_of_stage(stage), "planned": run / "planned", "published": run / stage}
