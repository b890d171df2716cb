# These rules publish the jobs' outputs under results/<name>/, and end the run. Snakemake deletes a job's outputs before
# it runs, so the files that users read are hard links to those outputs, which stay until they are replaced.
# Each rule but the last leaves an empty file in a folder named after the plan, so it runs again for every new plan.


# Publish the tables, the forecasts and the outlook.
rule write_tables:
    input:
        folders=lambda wildcards: outputs_of_stage("tables"),
    output:
        done=touch(VOLGRID.store / "runs/{plan}/tables"),
    log:
        VOLGRID.logs / "runs/{plan}/tables.log",
    localrule: True
    conda:
        "../../envs/classical.yaml"
    params:
        plan_file=str(VOLGRID.plan_file),
        stage="tables",
    script:
        "../../scripts/publish_results.py"


# Publish the figures, the paper or the report.
rule publish_results:
    input:
        earlier=earlier_stage,
        folders=lambda wildcards: outputs_of_stage(wildcards.stage),
    output:
        done=touch(VOLGRID.store / "runs/{plan}/{stage,figures|paper|report}"),
    log:
        VOLGRID.logs / "runs/{plan}/{stage}.log",
    localrule: True
    conda:
        "../../envs/classical.yaml"
    params:
        plan_file=str(VOLGRID.plan_file),
        stage="{stage}",
    script:
        "../../scripts/publish_results.py"


# Delete the outputs, logs and saved fits that the study no longer needs.
rule prune_store:
    input:
        published=VOLGRID.store / "runs/{plan}/report",
    output:
        done=touch(VOLGRID.store / "runs/{plan}/pruned"),
    log:
        VOLGRID.logs / "runs/{plan}/prune_store.log",
    localrule: True
    conda:
        "../../envs/classical.yaml"
    params:
        plan_file=str(VOLGRID.plan_file),
    script:
        "../../scripts/prune_store.py"


# Fail if any asset or model has failed. All that could be made has been published by now.
rule check_failures:
    input:
        pruned=VOLGRID.store / "runs/{plan}/pruned",
    output:
        done=touch(VOLGRID.store / "runs/{plan}/checked"),
    log:
        VOLGRID.logs / "runs/{plan}/check_failures.log",
    localrule: True
    conda:
        "../../envs/classical.yaml"
    params:
        plan_file=str(VOLGRID.plan_file),
    script:
        "../../scripts/check_failures.py"


# Link a result that is asked for by name, on the command line or as the input of a user's rule.
rule restore_result:
    input:
        unpack(inputs_of_result),
    output:
        result=VOLGRID.root / "{result}",
    log:
        VOLGRID.logs / "targets/{result}.log",
    wildcard_constraints:
        result=VOLGRID.result_pattern,
    localrule: True
    conda:
        "../../envs/classical.yaml"
    script:
        "../../scripts/restore_result.py"
