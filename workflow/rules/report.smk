rule draw_figures:
    input:
        ancient(str(plan.summary)),
        [ancient(str(plan.scores(asset))) for asset in plan.assets],
    output:
        plan.root / ".receipts/{section}-{key}.json",
    log:
        LOGS / "figures/{section}-{key}.log",
    wildcard_constraints:
        section="|".join(FIGURE_SECTIONS),
    resources:
        mem_mb=growing(1000, 0.1, all_cells),
        runtime=growing(10),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/draw_figures.py {plan.file:q} {wildcards.section} &> {log:q}"


rule write_report:
    input:
        rules.draw_figures.input,
        [ancient(str(plan.receipt(section))) for section in FIGURE_SECTIONS],
    output:
        plan.receipt("report"),
    log:
        LOGS / "report.log",
    resources:
        mem_mb=growing(600, 0.2, all_cells),
        runtime=growing(5, 0.002, all_cells),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/write_report.py {plan.file:q} &> {log:q}"
