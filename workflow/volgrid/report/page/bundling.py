"""Joins the JavaScript modules in `report/templates` into the one inline script of the report page.

The sources are ES modules, so that ESLint and TypeScript can check them. A browser cannot import one inline script
from another, and users should need no build tool. So each module becomes a function that returns its exports:

    import { label } from "./study.js";            const { label } = modules["study.js"];
    export function drawTiles() {}          ->     function drawTiles() {}
                                                   return { drawTiles };

Only these two forms are understood: named imports without `as`, and `export` before a `function` or a `const`.
The modules must not import each other in a circle.
"""

import re
from graphlib import TopologicalSorter
from pathlib import Path

TEMPLATE_FOLDER = Path(__file__).parents[1] / "templates"
IMPORT = re.compile(r'^import (?P<names>\{[^}]*\}) from "\./(?P<file>\w+\.js)";', re.MULTILINE)
EXPORT = re.compile(r"^export (?=(?:async function|function|const) (?P<name>\w+))", re.MULTILINE)


def bundle_scripts() -> str:
    """Return one script that runs every module, each after the modules that it imports."""
    sources = {path.name: path.read_text(encoding="utf-8") for path in sorted(TEMPLATE_FOLDER.glob("*.js"))}
    imports = {file: [match["file"] for match in IMPORT.finditer(source)] for file, source in sources.items()}
    parts = ["const modules = {};"]
    for file in TopologicalSorter(imports).static_order():
        body = IMPORT.sub(r'const \g<names> = modules["\g<file>"];', EXPORT.sub("", sources[file]))
        exports = ", ".join(EXPORT.findall(sources[file]))
        parts.append(f'modules["{file}"] = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();')
    return "\n".join(parts)
