"""Put back a result that was asked for by name. Snakemake deletes such a file before its job."""

from pathlib import Path

from volgrid.core.errors import VolgridError
from volgrid.pipeline import store
from volgrid.pipeline.job_log import logged
from volgrid.pipeline.publishing import missing_result

with logged(snakemake.log[0]):
    name = snakemake.wildcards.result
    sources = [path for folder in snakemake.input.folders if (path := Path(folder, name)).is_file()]
    if not sources:
        raise VolgridError(missing_result(name, snakemake.input.folders))
    store.link(sources[0], Path(snakemake.output.result))
