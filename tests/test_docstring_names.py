"""Docstrings, comments and the developers' pages name only code that exists."""

import io
import re
import tokenize

from helpers import ROOT
from volgrid.resources import PACKAGE

# In backticks: a constant, a class or a name with an underscore, and the path of a module.
CODE_NAME = re.compile(r"`([A-Z][A-Z_0-9]{3,}|[A-Z][a-z]+(?:[A-Z][a-z]+)*|_?[a-z][a-z0-9]*(?:_[a-z0-9]+)+)[`.(]")
# Examples of users' columns and settings, and names that the code builds from parts.
NOT_IN_CODE = {"own_f", "es_outcome", "mean_5", "worst_10", "x_vix", "NYSE", "scheme_code"}
MODULE_PATH = re.compile(r"\b((?:\w+/)+\w+\.py)\b")


def code_and_prose(file):
    code, prose = [], []
    for token in tokenize.generate_tokens(io.StringIO(file.read_text()).readline):
        is_prose = token.type == tokenize.COMMENT or token.string.startswith(('"""', 'r"""'))
        (prose if is_prose else code).append(token.string)
    return " ".join(code), " ".join(prose)


def test_every_name_and_module_that_prose_mentions_exists():
    sources = {file: code_and_prose(file) for file in [*PACKAGE.rglob("*.py"), *ROOT.glob("scripts/*.py")]}
    other_code = [*ROOT.glob("workflow/rules/*"), *PACKAGE.glob("report/templates/*"), ROOT / "docs/settings.md"]
    all_code = " ".join([*(code for code, _ in sources.values()), *(file.read_text() for file in other_code)])
    words = {*re.findall(r"\w+", all_code), *(file.stem for file in [*sources, *ROOT.glob("workflow/*")]), *NOT_IN_CODE}
    texts = {file: prose for file, (_, prose) in sources.items()}
    texts |= {page: page.read_text() for page in (ROOT / "docs/development.md", ROOT / "CONTRIBUTING.md")}
    unknown = []
    for file, text in texts.items():
        unknown += [(file.name, name) for name in CODE_NAME.findall(text) if name not in words]
        for path in MODULE_PATH.findall(text):
            if not any((folder / path).exists() for folder in (ROOT, *file.parents, PACKAGE)):
                unknown.append((file.name, path))
    assert unknown == []
