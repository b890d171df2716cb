"""Link one result, which was asked for by name as a target, from the job output that holds it.

Snakemake runs this for the rule `restore_result` in workflow/rules/publish.smk. The result has just been published, but
Snakemake deletes a target before the job that makes it.
"""

from pathlib import Path

from volgrid.core.errors import VolgridError
from volgrid.pipeline import store
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.publishing import missing_result_message

with logged(snakemake.log[0]):
    name = snakemake.wildcards.result
    source = next(filter(Path.is_file, (Path(folder, name) for folder in snakemake.input.folders)), None)
    if source is None:
        raise VolgridError(missing_result_message(name, snakemake.input.folders))
    store.link(source, Path(snakemake.output.result))
