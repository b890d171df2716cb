# One rule for each runtime, so that a cluster can give each its own resources.
for runtime in RUNTIMES:

    rule:
        name:
            f"fit_{runtime}"
        input:
            inputs_of_job,
        output:
            STORE / "forecasts" / runtime / "{model}/{estimator}/{shard}.{key,[0-9a-f]+}.parquet",
        log:
            LOGS / "forecasts" / runtime / "{model}/{estimator}/{shard}.{key}.log",
        priority: 10 if runtime == "network" else 5
        resources:
            mem_mb=memory,
            runtime=minutes,
            gpu=lambda wildcards: int(manifest().jobs[wildcards.key].walks.gpu),
            will_be_retried=will_be_retried,
        run:
            jobs.run(session.manifest, wildcards.key, bool(resources.will_be_retried))


rule score_asset:
    input:
        inputs_of_job,
    output:
        directory(STORE / "scores/{shard,[^/]+}.{key,[0-9a-f]+}"),
    log:
        LOGS / "scores/{shard}.{key}.log",
    resources:
        mem_mb=memory,
        runtime=minutes,
    run:
        jobs.run(session.manifest, wildcards.key)


use rule score_asset as write_tables with:
    output:
        directory(STORE / "tables/{key,[0-9a-f]+}"),
    log:
        LOGS / "tables/{key}.log",


use rule score_asset as draw_figures with:
    output:
        directory(STORE / "figures/{key,[0-9a-f]+}"),
    log:
        LOGS / "figures/{key}.log",


use rule score_asset as write_report with:
    output:
        directory(STORE / "report/{key,[0-9a-f]+}"),
    log:
        LOGS / "report/{key}.log",
