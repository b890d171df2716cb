rule draw_figures:
    input:
        finished([plan.stage_marker("tables")]),
    output:
        touch(plan.jobs / "figures/{section}"),
    log:
        LOGS / "figures/{section}.log",
    resources:
        mem_mb=growing(1000, 0.1, all_cells),
        runtime=growing(10),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/draw_figures.py {PLAN:q} {wildcards.section} &> {log:q}"


rule write_report:
    input:
        finished(map(plan.stage_marker, SECTIONS)),
    output:
        touch(plan.stage_marker("report")),
    log:
        LOGS / "report.log",
    resources:
        mem_mb=growing(1000, 0.2, all_cells),
        runtime=growing(5, 0.002, all_cells),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/write_report.py {PLAN:q} &> {log:q}"
