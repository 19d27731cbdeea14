"""The reference pages name everything that the code has, and every link leads somewhere."""

import ast
import re
from pathlib import Path

from skill_registry_server.core import errors
from skill_registry_server.core.settings import Settings
from skill_registry_server.invoke.response import STATUS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def undocumented(names, page):
    return set(names) - set(re.findall(r"`(\w+)`", (ROOT / "docs" / page).read_text()))


def test_every_setting_is_documented():
    assert undocumented((name.upper() for name in Settings.model_fields), "settings.md") == set()


def test_every_error_code_is_documented():
    kinds = {
        kind.__name__: kind
        for kind in errors.RegistryError.__subclasses__()
        if kind is not errors.StartupError
    }
    codes = {*STATUS, *(kind.code for kind in kinds.values())}
    for path in (ROOT / "app").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in kinds:
                given = [keyword.value for keyword in node.keywords if keyword.arg == "code"]
                codes.update(value.value for value in given if isinstance(value, ast.Constant))
    assert "version_exists" in codes
    assert undocumented(codes, "errors.md") == set()


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
