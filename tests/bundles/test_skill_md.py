from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from skill_registry_server.bundles.export import export_folder, export_skill_md
from skill_registry_server.bundles.reading import read_bundle
from skill_registry_server.core.errors import Invalid, TooLarge
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.parsing.parser import parse_manifest
from skill_registry_server.manifest.stored_manifest import load_manifest

BODY = "# Steps\n\nOne.\n\n---\n\nTwo.\n"


def read(header, folder="notes", **files):
    return read_files({"SKILL.md": f"---\n{header}\n---\n\n{BODY}".encode(), **files}, folder)


def read_files(files, folder="notes"):
    bundle = read_bundle(files, folder)
    manifest = parse_manifest({"version": "1.0.0", **bundle.document}).manifest
    return manifest, {finding.code.removeprefix("skill_md_") for finding in bundle.findings}


def exported_header(manifest):
    """Read as the format's reference validator does, which ends the header at any three hyphens."""
    return YAML(typ="safe").load(export_skill_md(manifest).decode().split("---", 2)[1])


@pytest.mark.parametrize("body", [f"\n{BODY}", "    indented\n\n\n", "\n\nNo last line end  ", ""])
def test_a_valid_file_comes_back_as_it_was(body):
    text = f"---\nname: notes\ndescription: Takes notes.\nlicense: MIT\n---\n{body}".encode()
    manifest, warnings = read_files({"SKILL.md": text, "a/SKILL.md": b"nested"})
    assert (manifest.is_callable, warnings) == (False, set())
    assert export_folder(manifest, {"a/SKILL.md": b"nested"}) == {"SKILL.md": text, "a/SKILL.md": b"nested"}


def test_what_is_nonstandard_is_kept_where_it_was():
    manifest, warnings = read(
        "name: Meeting Notes\ndescription: Use when: notes are\n  wanted: now\nargument-hint: [a] [b]\n"
        "tier: STANDARD\ntags: [a, b]\nallowed-tools: [Read, 'Bash(git diff:*)']\n"
        "metadata:\n  version: 1.10\n  updated: 2026-03-05"
    )
    assert warnings == {"name", "unquoted", "version"}
    assert (manifest.version, manifest.name, manifest.tags) == ("1.10.0", "Meeting Notes", ["a", "b"])
    assert exported_header(manifest) == {
        "name": "meeting-notes",
        "description": "Use when: notes are wanted: now",
        "argument-hint": "[a] [b]",
        "tier": "STANDARD",
        "tags": ["a", "b"],
        "allowed-tools": ["Read", "Bash(git diff:*)"],
        "metadata": {"version": 1.1, "updated": date(2026, 3, 5)},
    }
    assert b"  version: 1.10\n" in export_skill_md(manifest)


@pytest.mark.parametrize(
    ("name", "skill_id", "warning"),
    [("name: other", "other", "folder"), ("", "notes", "name"), ("name: 合并 PDF", "notes", "name")],
)
def test_the_id_comes_from_the_name_or_else_the_folder(name, skill_id, warning):
    manifest, warnings = read(f"{name}\ndescription: Takes notes.")
    assert (manifest.id, warnings) == (skill_id, {warning})


def test_line_ends_a_bom_a_wrapper_and_litter_change_no_hash():
    files = {"SKILL.md": b"---\nname: notes\ndescription: Notes.\n---\nA\nB\n", "run.sh": b"a\nb\n"}
    windows = {f"x/notes/{path}": content.replace(b"\n", b"\r\n") for path, content in files.items()}
    windows["x/notes/SKILL.md"] = b"\xef\xbb\xbf" + windows["x/notes/SKILL.md"]
    windows |= {"x/notes/.env": b"KEY=1", "x/notes/.git/HEAD": b"", "__MACOSX/x/notes/SKILL.md": b""}
    assert source_hash(read_files(windows)[0]) == source_hash(read_files(files)[0])
    assert source_hash(read_files(files | {"run.sh": b"a\nc\n"})[0]) != source_hash(read_files(files)[0])


def test_binary_and_batch_files_keep_their_line_ends():
    files = {"a.png": b"\x89PNG\r\n", "a.pdf": b"%PDF-1.4\r\n", "a.bat": b"echo\r\n"}
    assert read_bundle({"SKILL.yaml": b"id: a", **files}).files == files


def test_a_manifest_beside_it_wins_and_finds_its_script_from_the_repository_root():
    written = b"id: digest\nentry: {script: skills/desk/digest/run.py, method: run}\nmetadata: {cost: 3}"
    manifest, _ = read("name: notes\ndescription: Takes notes.", **{"SKILL.yaml": written, "run.py": b""})
    assert (manifest.id, manifest.description, manifest.entry.script) == ("digest", "Takes notes.", "run.py")
    assert list(manifest.files) == ["run.py"]
    assert "metadata" not in exported_header(manifest)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.sampled_from([*"-:#\"'\\\n a好\x85\x7f\u2028", "---", "no", "1.0", "x" * 600])).map("".join)
)
def test_any_description_is_exported_as_itself(text):
    manifest = parse_manifest({"id": "a_b", "version": "1.0.0", "description": f"a{text}z"}).manifest
    header = exported_header(manifest)
    assert header["name"] == "a-b"
    assert len(header["description"]) <= 1024
    assert header["description"] == manifest.description or len(manifest.description) > 1024


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"# No header", "between two lines"),
        (b"---\nname: a\nname: b\n---\n", "line 3: `name` is given twice"),
        (b"---\n\n]\nname: a\n---\n", "line 3"),
        ("---\nname: 发票\n---\n".encode("gbk"), "not UTF-8"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(content, cause):
    with pytest.raises(Invalid, match=cause):
        read_bundle({"SKILL.md": content})


def test_an_alias_explosion_is_refused():
    levels = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(9)]
    with pytest.raises(TooLarge):
        read("\n".join(["a0: &a0 x", *levels]))


def test_a_description_that_a_comment_cuts_is_pointed_out():
    assert read("name: notes\ndescription: Posts to #general.")[1] == {"comment"}
    assert read("name: notes\ndescription: 'Posts to #general.'")[1] == set()
    in_body = b"---\nname: notes\ndescription: Notes.\n---\ndescription: an example # of a header\n"
    assert read_files({"SKILL.md": in_body})[1] == set()


def test_a_name_in_another_script_gets_a_stable_id_of_its_own():
    def id_of(name, folder):
        return read(f"name: {name}\ndescription: Takes notes.", folder)[0].id

    assert id_of("会议纪要", "会议纪要") == id_of("会议纪要", None) == id_of("", "会议纪要") == "skill-d9acdc"
    assert id_of("合并 PDF", "合并PDF") != id_of("拆分 PDF", "拆分PDF")
    assert id_of("회의", None) == id_of("\u1112\u116c\u110b\u1174", None)


@pytest.mark.parametrize(
    ("script", "method"), [("run.js", "run"), ("run", "run"), ("run.py", "run()"), ("run.py", "a.b.c")]
)
def test_an_entry_that_cannot_run_is_refused_but_a_stored_one_opens(script, method):
    document = {
        "id": "a",
        "version": "1.0.0",
        "description": "A.",
        "entry": {"script": script, "method": method},
    }
    with pytest.raises(Invalid, match="/entry/"):
        parse_manifest(document)
    stored = load_manifest(document | {"permission_level": "read", "requires_approval": False}, "a", "1.0.0")
    assert (stored.entry.script, stored.unsupported) == (script, None)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("'Use when it's late'", "Use when it's late"),
        ('"Use when asked to "file it" today"', 'Use when asked to "file it" today'),
        ("\n  Takes notes.\n  Use when: asked", "Takes notes. Use when: asked"),
        ("\n  Use when: asked", "Use when: asked"),
        ("Takes notes\nin meetings.", "Takes notes in meetings."),
        ("[TODO: write this]", "[TODO: write this]"),
    ],
)
def test_a_description_that_is_no_yaml_text_is_read_as_typed(typed, meant):
    manifest, warnings = read(f"name: notes\ndescription: {typed}\n\n# A comment\nlicense: MIT")
    assert exported_header(manifest) == {"name": "notes", "description": meant, "license": "MIT"}
    assert warnings == {"unquoted"}


def test_a_broken_extra_key_does_not_cost_the_skill():
    manifest, _ = read(
        "name: notes\ndescription: >\n  Takes\n  notes.\npaths:\n  - *.md\nLast seen: at: home\n"
        "metadata:\n\tauthor: desk\n\tnote: see: this\nname: notes"
    )
    assert manifest.description == "Takes notes."
    assert list(exported_header(manifest).items())[2:] == [
        ("paths", "- *.md"),
        ("Last seen", "at: home"),
        ("metadata", {"author": "desk", "note": "see: this"}),
    ]


@pytest.mark.parametrize(
    ("line", "field", "meant"),
    [
        ("visibility: Team", "visibility", "team"),
        ("visibility: private", "visibility", "team"),
        ("Visibility: 'team-only '", "visibility", "team"),
        ("metadata:\n  visibility: team", "visibility", "team"),
        ("visibility: Public", "visibility", "organization"),
        ("permission-level: Admin", "permission_level", "admin"),
        ("requiresApproval: Yes", "requires_approval", True),
        ("store_payloads: 'False'", "store_payloads", False),
    ],
)
def test_an_access_field_gets_the_value_that_was_meant_and_keeps_it_through_an_export(line, field, meant):
    manifest, _ = read(f"name: notes\ndescription: Takes notes.\n{line}")
    again, _ = read_files({"SKILL.md": export_skill_md(manifest)})
    assert getattr(manifest, field) == getattr(again, field) == meant


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("visibility: internal", '`visibility` must be team or organization; got "internal"'),
        ("visibility:", "`visibility` must be team or organization"),
        ("visibility: [team, billing]", "`visibility` must be team or organization"),
        ("permission_level: wirte", "must be read or write or admin"),
        ("requires_approval: always", "must be true or false"),
        ("visiblity: team", "did you mean `visibility`"),
        ("require_approval: true", "did you mean `requires_approval`"),
        ("private: true", "did you mean `visibility`"),
        ("visibility: team\nmetadata: {visibility: public}", "`visibility` is given twice"),
        ("visibility:team", "line 4 is not read as a key"),
        ("  store_payloads: false", "line 4 is not read as a key"),
        ("visibility\uff1ateam", "line 4 is not read as a key"),
        ("requires: [\"context.region == 'eu'\"]", "Move `requires` to a SKILL.yaml"),
    ],
)
def test_an_unclear_access_field_is_refused_rather_than_left_at_its_default(line, cause):
    with pytest.raises(Invalid, match=cause):
        read(f"name: notes\ndescription: Takes notes.\n{line}")


def test_keys_that_only_resemble_an_access_field_are_kept():
    manifest, _ = read(
        "name: notes\ndescription: Notes.\nrequires: [git]\npermissions: [net]\nprivate: false"
    )
    assert list(exported_header(manifest).items())[2:] == [
        ("requires", ["git"]),
        ("permissions", ["net"]),
        ("private", False),
    ]
