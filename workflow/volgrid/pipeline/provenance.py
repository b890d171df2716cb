"""What a result was made from: the settings, the files and the libraries."""

import json
import platform
from pathlib import Path

from volgrid.engine.plugins import plugin_file, plugin_sources
from volgrid.files import file_digest, write_if_changed
from volgrid.pipeline.digests import library_version
from volgrid.report.page import Provenance
from volgrid.resources import VERSION
from volgrid.run.loading import Dataset
from volgrid.study import Study
from volgrid.study.writing import shareable_yaml, study_yaml

LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "arch", "sklearn", "keras", "tensorflow", "snakemake")
STUDY_FILE = "study.yaml"


def versions() -> dict[str, str]:
    return {"volgrid": VERSION, "python": platform.python_version()} | {n: library_version(n) for n in LIBRARIES}


def report_provenance(study: Study) -> Provenance:
    return Provenance(shareable_yaml(study), versions())


def write_provenance(study: Study, data: Dataset, root: Path) -> None:
    """study.yaml, and provenance.json with the SHA-256 of every file that the study read."""
    plugins, libraries, imported = {}, versions(), {}
    for leaf in study.leaves:
        if (file := plugin_file(leaf.kind)) and file.is_file():
            sources = plugin_sources(file, everywhere=True)
            plugins[Path(leaf.kind).name] = sources.files
            libraries |= {n: library_version(n) for n in sorted(sources.outside) if n and library_version(n)}
        if leaf.file and Path(leaf.file).is_file():
            imported[Path(leaf.file).name] = file_digest(Path(leaf.file))
    files = {name: {"files": facts.files, "data_hash": facts.data_hash} for name, facts in data.assets.items()}
    record = {"versions": libraries, "data": files, "plugins": plugins, "imported": imported}
    write_if_changed(root / STUDY_FILE, study_yaml(study).encode())
    write_if_changed(root / "provenance.json", json.dumps(record, indent=1).encode())
