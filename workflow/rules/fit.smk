# A fit's key covers all that it depends on, so the times of its inputs mean nothing.


rule fit_builtin:
    input:
        series=lambda w: ancient(str(plan.series(plan.fits[f"{w.job}/{w.key}"]["series"]))),
    output:
        plan.fit("{job}/{key}"),
    log:
        LOGS / "fit/{job}/{key}.log",
    wildcard_constraints:
        job="builtin",
    resources:
        mem_mb=growing(500, 20, thousand_periods),
        runtime=growing(2, 0.5, thousand_periods),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/fit_model.py {plan.file:q} {wildcards.job}/{wildcards.key} &> {log:q}"


use rule fit_builtin as fit_network with:
    wildcard_constraints:
        job="network",
    priority: 10
    resources:
        mem_mb=growing(1500, 30, thousand_periods),
        runtime=growing(10, 2, thousand_periods),
        gpu=lambda w: int(plan.fits[f"{w.job}/{w.key}"]["gpu"]),


use rule fit_network as fit_plugin with:
    wildcard_constraints:
        job="plugin",
