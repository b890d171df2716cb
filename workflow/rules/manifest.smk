# Every output's name holds a key: a digest of the code, settings and data behind it. So an output that exists is
# current. The manifest lists this study's outputs, with the inputs and the size of each one's job.


checkpoint read_study:
    localrule: True
    input:
        session.resolved_study,
    output:
        STORE / "manifests/{key}",
    run:
        session.checkpoint(wildcards.key, workflow.resource_settings.cores or 1)


def manifest():
    """A job on a cluster finds the manifest in place. `--until` cannot see past a checkpoint, so it has none."""
    if workflow.is_main_process and not session.has_manifest():
        if workflow.dag_settings.until:
            return session.write_manifest(workflow.resource_settings.cores or 1)
        checkpoints.read_study.get(key=session.key)
    return session.manifest


def inputs_of_job(wildcards):
    if workflow.execution_settings:
        # A job hands its work to a worker process, which keeps its imports. Snakemake need not start one for each.
        workflow.execution_settings.use_threads = True
    return manifest().jobs[wildcards.key].inputs


def memory(wildcards, attempt):
    return int(manifest().jobs[wildcards.key].needs.megabytes) * 2 ** (attempt - 1)


def minutes(wildcards, attempt):
    return int(manifest().jobs[wildcards.key].needs.minutes) * 2 ** (attempt - 1)


def all_outputs(wildcards):
    shown = [report(str(file), category=category) for category, file in publishing.shown_in_report(manifest())]
    return [manifest().file, *(job.output for job in manifest().jobs.values()), *shown]


def will_be_retried(wildcards, attempt):
    """A job on a cluster is not told how often it may be tried, so the environment carries that."""
    if workflow.is_main_process and workflow.execution_settings:
        os.environ["VOLGRID_RETRIES"] = str(workflow.execution_settings.retries)
    return int(attempt <= int(os.environ["VOLGRID_RETRIES"]))


os.environ.setdefault("VOLGRID_RETRIES", "0")


envvars:
    "VOLGRID_RETRIES",
