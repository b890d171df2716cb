rule join_cell:
    input:
        lambda w: [ancient(str(plan.fit(name))) for name in plan.entries[w.asset][w.estimator][w.model]],
    output:
        plan.cell("{asset}", "{estimator}", "{horizon}", "{model}"),
    params:
        key=lambda w: plan.cell_key(**w),
        target=plan.scoring["target"],
    log:
        LOGS / "cells/{asset}/{estimator}/h{horizon}/{model}.log",
    resources:
        mem_mb=growing(300),
        runtime=growing(1),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/join_cell.py {wildcards.horizon} {params.target} {params.key} {output:q} {input:q} &> {log:q}"
