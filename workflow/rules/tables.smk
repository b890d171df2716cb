rule score_asset:
    input:
        cells=lambda w: [ancient(str(plan.cell(*cell))) for cell in plan.cells(w.asset)],
        fits=lambda w: [ancient(str(fit)) for fit in plan.fits_of(w.asset)],
    output:
        plan.store / "scores/{asset}-{key}.zip",
    log:
        LOGS / "scores/{asset}-{key}.log",
    priority: 5
    resources:
        mem_mb=growing(600, 2, cells_per_asset),
        runtime=growing(5, 0.02, cells_per_asset),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/score_asset.py {plan.file:q} {wildcards.asset:q} &> {log:q}"


rule write_tables:
    input:
        [ancient(str(plan.scores(asset))) for asset in plan.assets],
    output:
        plan.receipt("tables"),
        summary=plan.summary,
    log:
        LOGS / "tables.log",
    resources:
        mem_mb=growing(600, 0.3, all_cells),
        runtime=growing(5, 0.002, all_cells),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/write_tables.py {plan.file:q} &> {log:q}"
