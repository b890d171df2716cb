"""What a result was made from: the settings, the files and the libraries."""

import json
import platform
from pathlib import Path

from volgrid.engine.plugins import plugin_file, plugin_sources
from volgrid.files import atomic, file_digest
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.sources import library_version
from volgrid.report.page import Provenance
from volgrid.resources import VERSION
from volgrid.study import Study
from volgrid.study.writing import shareable_yaml, study_yaml

LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "arch", "sklearn", "keras", "tensorflow", "snakemake")
STUDY_FILE = "study.yaml"


def versions() -> dict[str, str]:
    return {"volgrid": VERSION, "python": platform.python_version()} | {n: library_version(n) for n in LIBRARIES}


def report_provenance(study: Study) -> Provenance:
    return Provenance(shareable_yaml(study), versions())


def write_provenance(plan: Plan) -> None:
    """study.yaml, and provenance.json with the SHA-256 of every file that the study read."""
    plugins, libraries, imported = {}, versions(), {}
    for leaf in dict.fromkeys(leaf for entrant in plan.study.models.values() for leaf in entrant.leaves):
        if (file := plugin_file(leaf.kind)) and file.is_file():
            sources = plugin_sources(file, everywhere=True)
            plugins[Path(leaf.kind).name] = sources.files
            libraries |= {n: library_version(n) for n in sorted(sources.outside) if n and library_version(n)}
        elif leaf.kind == "imported" and (path := Path(json.loads(leaf.settings)["path"])).is_file():
            imported[path.name] = file_digest(path)
    data = {name: {"files": facts.files, "data_hash": facts.data_hash} for name, facts in plan.assets.items()}
    record = {"versions": libraries, "data": data, "plugins": plugins, "imported": imported}
    for name, text in {STUDY_FILE: study_yaml(plan.study), "provenance.json": json.dumps(record, indent=1)}.items():
        if not (plan.root / name).is_file() or (plan.root / name).read_bytes() != text.encode():
            with atomic(plan.root / name) as temporary:
                temporary.write_bytes(text.encode())
