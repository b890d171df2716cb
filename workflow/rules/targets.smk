# These run only for a file that is asked for by name, on the command line or as the input of a user's rule.


rule join_cell:
    localrule: True
    input:
        plan.store / "changed",
        lambda wildcards: finished(targets.markers_of_cell(plan, wildcards.asset)),
    output:
        plan.root / "forecasts/{asset}/{estimator}/h{horizon}/{model}.parquet",
    log:
        LOGS / "targets/{asset}/{estimator}/h{horizon}/{model}.log",
    wildcard_constraints:
        **targets.cell_patterns(plan),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/join_cell.py {PLAN:q} {output:q} &> {log:q}"


rule restore_result:
    localrule: True
    input:
        plan.store / "changed",
        lambda wildcards: finished(targets.markers_of_result(plan, wildcards.result)),
    output:
        plan.root / "{result}",
    log:
        LOGS / "targets/{result}.log",
    wildcard_constraints:
        result=targets.result_pattern(plan),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/restore_result.py {PLAN:q} {output:q} &> {log:q}"
