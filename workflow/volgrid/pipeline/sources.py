"""A digest of the source code and library versions that a job runs."""

import ast
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from volgrid.files import digest, file_digest
from volgrid.resources import PACKAGE

DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "tensorflow": ("tensorflow", "tensorflow-cpu"), "yaml": ("pyyaml",)}
# The registry imports every model, but the fit job runs only one of them.
REGISTRY, FITTING = PACKAGE / "models" / "registry.py", PACKAGE / "pipeline" / "fitting.py"


@cache
def _imports(file: Path) -> frozenset[str]:
    names: set[str] = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            prefix = f"{module}." if node.module else module
            names.update([module, *(prefix + alias.name for alias in node.names)])
    return frozenset(names)


@cache
def library_version(module: str) -> str:
    for name in DISTRIBUTIONS.get(module, (module,)):
        for distribution in metadata.distributions(name=name):
            return distribution.version
    return ""


def _find(name: str, importer: Path, roots: list[Path]) -> list[Path]:
    dots = len(name) - len(name.lstrip("."))
    bases = [root.joinpath(*name.lstrip(".").split(".")) for root in ([importer.parents[dots - 1]] if dots else roots)]
    return [
        file for base in bases for file in (base.with_name(base.name + ".py"), base / "__init__.py") if file.is_file()
    ]


@cache
def source_digest(*entries: str | Path) -> str:
    """Follow imports from volgrid's modules, given by name, or from users' files and the modules beside them."""
    own = [entry for entry in entries if isinstance(entry, Path)]
    pending = own + [file for e in entries if isinstance(e, str) for file in _find(e, PACKAGE, [PACKAGE.parent])]
    files, libraries = set(), {"scipy"}  # The optimiser inside arch and statsmodels.
    while pending:
        file = pending.pop()
        if file in files:
            continue
        files.add(file)
        for name in _imports(file):
            library = name.split(".")[0]
            roots = (
                [PACKAGE.parent] if library == "volgrid" else [] if PACKAGE in file.parents else [f.parent for f in own]
            )
            pending += [found for found in _find(name, file, roots) if found != REGISTRY or file != FITTING]
            libraries.add(library)
    versions = {name: library_version(name) for name in libraries - {"", "volgrid", *sys.stdlib_module_names}}
    return digest(sorted(map(file_digest, files)), versions)
