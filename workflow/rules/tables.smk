rule score_asset:
    input:
        lambda wildcards: finished(plan.fit_markers_for(wildcards.batch)),
    output:
        touch(plan.jobs / "score/{batch}"),
    log:
        LOGS / "score/{batch}.log",
    resources:
        mem_mb=growing(700, 40, thousand_periods),
        runtime=growing(5, 0.2, score_seconds),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/score_assets.py {PLAN:q} {wildcards.batch:q} &> {log:q}"


rule write_tables:
    input:
        finished(map(plan.score_marker, plan.score_batches)),
    output:
        touch(plan.stage_marker("tables")),
    log:
        LOGS / "tables.log",
    resources:
        mem_mb=growing(1000, 0.3, all_cells),
        runtime=growing(5, 0.002, all_cells),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/write_tables.py {PLAN:q} &> {log:q}"
