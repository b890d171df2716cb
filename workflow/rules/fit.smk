# A job's output is only a marker. Each finished walk is stored at once, where a failed job cannot lose it.


rule fit_builtin:
    output:
        touch(plan.jobs / "fit/builtin/{batch}"),
    log:
        LOGS / "fit/{batch}.log",
    priority: 5
    resources:
        mem_mb=growing(700, 20, thousand_periods),
        runtime=growing(5, 0.2, fit_seconds),
    shell:
        "exec {PYTHON:q} {SCRIPTS:q}/fit_models.py {PLAN:q} {wildcards.batch:q} &> {log:q}"


use rule fit_builtin as fit_network with:
    output:
        touch(plan.jobs / "fit/network/{batch}"),
    priority: 10
    resources:
        mem_mb=growing(1800, 30, thousand_periods),
        runtime=growing(10, 0.4, fit_seconds),
        gpu=int(plan.study.settings.gpu),


use rule fit_builtin as fit_plugin with:
    output:
        touch(plan.jobs / "fit/plugin/{batch}"),
    resources:
        mem_mb=growing(1800, 30, thousand_periods),
        runtime=growing(20, 0.4, fit_seconds),
