"""The reference pages name everything that the code has, and every link leads somewhere."""

import ast
import re
from pathlib import Path

from skill_registry_server.core import errors
from skill_registry_server.core.errors import ErrorCode
from skill_registry_server.core.settings import Settings
from skill_registry_server.invoke.errors import CallError

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def undocumented(names, page):
    return set(names) - set(re.findall(r"`(\w+)`", (ROOT / "docs" / page).read_text()))


def test_every_setting_is_documented():
    assert undocumented((name.upper() for name in Settings.model_fields), "settings.md") == set()


def test_the_errors_page_matches_the_table_of_codes():
    page = (ROOT / "docs" / "errors.md").read_text()
    documented, status = set(), None
    for statuses, codes in re.findall(r"^\|([\d, ]+)\|(.*?)\|", page, re.MULTILINE):
        status = int(statuses.split(",")[0]) if statuses.strip() else status
        documented |= {(code, status) for code in re.findall(r"`(\w+)`", codes)}
    assert documented == {(code, code.status) for code in ErrorCode}
    retryable = re.search(r"These codes are retryable: (.*)", page)[1]
    assert set(re.findall(r"`(\w+)`", retryable)) == {code for code in ErrorCode if code.retryable}


def test_every_code_in_the_source_is_in_the_table_and_fits_its_class():
    classes = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type)}
    raised = set()
    for path in (ROOT / "app").rglob("*.py"):
        for call in (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)):
            name = getattr(call.func, "id", None)
            if name == CallError.__name__:
                given = call.args[:1]
            else:
                given = [
                    keyword.value for keyword in call.keywords if keyword.arg == "code" and name in classes
                ]
            for code in (ErrorCode(node.value) for node in given if isinstance(node, ast.Constant)):
                raised.add(code)
                if name in classes and name != "RegistryError":
                    assert code.status == classes[name].code.status, f"{path}:{call.lineno}"
    assert {"version_exists", "circuit_open"} <= raised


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
