# Snakemake deletes a job's outputs before it runs. So the files that users read are copies, which stay until replaced.


rule publish_results:
    localrule: True
    input:
        inputs_of_job,
    output:
        STORE / "published/{stage}.{key,[0-9a-f]+}.json",
    log:
        LOGS / "published/{stage}.{key}.json.log",
    run:
        jobs.run(session.manifest, wildcards.key)


# This runs only for a file that is asked for by name, on the command line or as the input of a user's rule.
rule restore_result:
    localrule: True
    input:
        lambda wildcards: publishing.inputs_of_result(manifest(), wildcards.result),
    output:
        session.root / "{result}",
    log:
        LOGS / "targets/{result}.log",
    wildcard_constraints:
        result=publishing.result_pattern(session.root),
    run:
        with jobs.cause_logged(Path(log[0])):
            publishing.restore(session.manifest, wildcards.result)
