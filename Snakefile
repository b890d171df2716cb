# volgrid's workflow. In a checkout: snakemake --cores N [--configfile STUDY] [--config data_dir=DIR]
#
# The jobs depend on the prices, so those are read and checked when Snakemake first asks for a result. That gives a plan,
# which lists every job with its inputs, params and resources. Each job's output is a folder whose name ends in a key: a
# digest of the code, settings and data behind it. So an output that exists is current, and a rule finds its job in the
# plan by the wildcard `key`. docs/workflow.md describes the rules, and how to add your own.

from volgrid.pipeline.snakefile import WorkflowStudy

VOLGRID = WorkflowStudy(config, workflow.configfiles)


include: "workflow/rules/common.smk"
include: "workflow/rules/forecast.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/publish.smk"


# The default target: every job of the plan, and then publishing, pruning and the check for failures.
rule run_study:
    input:
        outputs=lambda wildcards: [job.output for job in VOLGRID.plan.jobs.values()],
        checked=lambda wildcards: VOLGRID.plan.run_folder / "checked",
    localrule: True
