"""The structure that the code and the manual promise."""

import ast
import re
import subprocess
import sys
from collections import Counter

from helpers import ROOT
from volgrid.cli.reference import declared_works, references_page, settings_page
from volgrid.data.rules import RULES
from volgrid.resources import PACKAGE


def test_every_module_has_a_name_of_its_own():
    names = Counter(file.stem for file in PACKAGE.rglob("[!_]*.py"))
    assert [name for name, count in names.items() if count > 1] == []


def loaded_by(code):
    return set(
        subprocess.check_output([sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"], text=True).split()
    )


def test_heavy_libraries_load_only_where_needed():
    heavy = {"tensorflow", "arch", "statsmodels", "matplotlib", "seaborn", "shap", "sklearn"}
    assert not loaded_by("import volgrid.cli.run_study, volgrid.cli.forecast") & heavy
    assert "pandas" not in loaded_by("import volgrid.cli")


def test_a_type_checker_without_pydantics_plugin_sees_every_default():
    """It sees a field's default only if that is passed by its name."""
    calls = [node for file in PACKAGE.rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]
    assert not [
        node for node in calls if isinstance(node, ast.Call) and ast.unparse(node.func) == "Field" and node.args
    ]


def test_the_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text() == settings_page(), "run make docs"


def test_the_manual_cites_every_declared_work_by_its_name():
    assert (ROOT / "docs/references.md").read_text() == references_page(), "run make docs"
    text = " ".join(" ".join(page.read_text().split()) for page in ROOT.glob("docs/*.md"))
    cited = set(re.findall(r"\[([^]]*)\]\(references.md#([^)]*)\)", text))
    assert cited == {(work.citation, work.key) for work in declared_works()}


def test_the_manual_states_every_audit_rule():
    page = (ROOT / "docs/data.md").read_text() + (ROOT / "docs/files.md").read_text()
    assert [check for check, rule in RULES.items() if f"| `{check}` | {rule} |" not in page] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    marked = re.findall(r'<a id="(.*?)">', page.read_text())
    return {*marked, *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


def test_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors(target), (page.name, file, anchor)
