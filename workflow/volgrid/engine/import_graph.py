"""Find the files that a Python file imports, directly or not, by reading import statements. Nothing is executed.

The digests of these files decide when a plug-in (a user's own model or loss) is loaded again and when its forecasts
are made again. They also go into a study's provenance. `user_code` catches the modules that no import statement names.
"""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from volgrid.core.files import file_digest


@dataclass(frozen=True)
class PluginSources:
    """The code behind a plug-in.

    Attributes
    ----------
    files
        The SHA-256 of the plug-in's file and of each of the user's files that it imports, by the path from the
        plug-in's folder. A file from another import root has `.../` before its path from that root.
    external_modules
        The other names that those files import, such as libraries and volgrid's modules.
    """

    files: dict[str, str]
    external_modules: frozenset[str]


def plugin_sources(file: Path, beyond_folder: bool = False) -> PluginSources:
    """Follow a file's imports within its folder and, with `beyond_folder`, into any other uninstalled code."""
    digests = {}
    external_modules = set()
    # Each entry is a file, and the folder from which its absolute imports start.
    pending = [(file, file.parent)]
    while pending:
        path, root = pending.pop()
        name = ("" if root == file.parent else ".../") + str(path.relative_to(root))
        if name in digests:
            continue
        digests[name] = file_digest(path)
        for module in imported_names(path.read_bytes()):
            for candidate_root in [root, *(_uninstalled_roots(module) if beyond_folder else [])]:
                if imported := _module_files(module, path, candidate_root):
                    pending += [(imported_file, candidate_root) for imported_file in imported]
                    break
            else:
                external_modules.add(module)
    return PluginSources(digests, frozenset(external_modules))


@lru_cache(maxsize=1024)
def imported_names(source: bytes) -> frozenset[str]:
    """Return the dotted names that a file's import statements may load. Relative names keep their leading dots.

    `from a import b` gives both `a` and `a.b`, since `b` may be a module.
    """
    names: set[str] = set()
    with suppress(SyntaxError, ValueError):  # Importing the file reports these.
        for node in _statements(ast.parse(source)):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
                prefix = f"{module}." if node.module else module
                names.update([module, *(prefix + alias.name for alias in node.names)])
    return frozenset(names)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the statements at any depth. This is much faster than `ast.walk`, which also visits every expression."""
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for statement in getattr(node, block, ()):
            yield statement
            yield from _statements(statement)


def _module_files(module: str, importer: Path, root: Path) -> list[Path]:
    """Return the files below `root` that run when `importer` imports this name: the module, and its packages."""
    dots = len(module) - len(module.lstrip("."))
    folder = importer.parents[min(dots, len(importer.parents)) - 1] if dots else root
    candidates = [folder / "__init__.py"] if dots else []
    for part in filter(None, module.split(".")):
        candidates += [folder / f"{part}.py", folder / part / "__init__.py"]
        folder /= part
    return [file for file in candidates if file.is_file() and file.is_relative_to(root)]


def _uninstalled_roots(module: str) -> list[Path]:
    """Return the folders from which a module is imported, or none if it is Python's, volgrid's or a library's."""
    package = module.split(".")[0]
    if package in ("", "volgrid", "__main__", *sys.stdlib_module_names):
        return []
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(package):
            locations = [Path(place) for place in spec.submodule_search_locations or filter(None, [spec.origin])]
            return [place.parent for place in locations if {"site-packages", "dist-packages"}.isdisjoint(place.parts)]
    return []
