import io
import stat
import tarfile
import zipfile

import pytest

from skill_registry.bundles.archives import pack, unpack
from skill_registry.bundles.paths import BundleError, BundleTooLarge
from skill_registry.bundles.sources import find_sources

LIMITS = {"max_files": 3, "max_bytes": 1000}


def tar(files, kind=tarfile.REGTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.type, entry.linkname = len(content), kind, "target"
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def folder(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    return root


@pytest.mark.parametrize("form", ["folder", "zip", "tar.gz"])
def test_a_tree_gives_the_same_skills_in_any_form(tmp_path, form):
    files = {
        "skills/sales/quote/SKILL.md": b"q",
        "skills/sales/quote/templates/SKILL.md": b"nested",
        "skills/sales/quote/.env": b"KEY=1",
        "skills/sales/quote/.env.example": b"KEY=",
        "skills/desk/digest/SKILL.yaml": b"d",
        "manifests/track.yaml": b"id: track\ndescription: [broken",
        "package.json": b'{"name": "x", "version": "1.0.0", "description": "Not a skill."}',
        ".git/SKILL.md": b"",
    }
    path = tmp_path / f"repo.{form}"
    folder(path, files) if form == "folder" else path.write_bytes((pack if form == "zip" else tar)(files))
    assert [(each.folder, sorted(each.files), each.manifest) for each in find_sources(path)] == [
        ("digest", ["SKILL.yaml"], None),
        ("quote", [".env.example", "SKILL.md", "templates/SKILL.md"], None),
        (None, [], files["manifests/track.yaml"]),
    ]


def test_a_link_refuses_its_own_skill_alone(tmp_path):
    folder(tmp_path, {"a/SKILL.md": b"", "b/SKILL.md": b"", "private.txt": b""})
    (tmp_path / "a/notes.txt").symlink_to(tmp_path / "private.txt")
    linked, plain = find_sources(tmp_path)
    assert "'notes.txt' is a link" in linked.problem
    assert (linked.files, plain.problem) == ({}, None)


def test_a_skill_that_is_also_linked_for_other_hosts_is_found_once(tmp_path):
    folder(tmp_path, {"skills/a/SKILL.md": b""})
    (tmp_path / ".gemini/a").mkdir(parents=True)
    (tmp_path / ".gemini/a/SKILL.md").symlink_to(tmp_path / "skills/a/SKILL.md")
    (tmp_path / ".gemini/b").symlink_to(tmp_path / "skills/a")
    assert [each.label for each in find_sources(tmp_path)] == [str(tmp_path / "skills/a")]
    assert all("link" in each.problem for each in find_sources(tmp_path / ".gemini"))


def test_a_path_with_no_skill_says_so(tmp_path):
    assert "No skill found" in find_sources(tmp_path)[0].problem
    assert "No such file" in find_sources(tmp_path / "SKILL.md")[0].problem


def test_names_from_windows_and_macos_are_read():
    archive = pack({"a\\b.md": b"1", "cafeXX.md": b"2", "__MACOSX/a/._b.md": b""})
    unflagged_utf8 = archive.replace(b"cafeXX", "cafe\u0301".encode())
    assert unpack(unflagged_utf8, **LIMITS) == {"a/b.md": b"1", "café.md": b"2"}


@pytest.mark.parametrize("write", [pack, tar])
@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "..\\x", "C:\\x", "a/.. /x", "a\nb"])
def test_a_path_that_escapes_is_refused(write, name):
    with pytest.raises(BundleError, match="The path"):
        unpack(write({name: b""}), **LIMITS)


def test_links_in_archives_are_refused():
    buffer, entry = io.BytesIO(), zipfile.ZipInfo("link")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(entry, "target")
    for content in (
        buffer.getvalue(),
        tar({"link": b""}, tarfile.SYMTYPE),
        tar({"link": b""}, tarfile.LNKTYPE),
    ):
        with pytest.raises(BundleError, match="is a link"):
            unpack(content, **LIMITS)


@pytest.mark.parametrize("write", [pack, tar])
@pytest.mark.parametrize("files", [{"a": bytes(1001)}, {"a": bytes(1 << 20)}, dict.fromkeys("abcd", b"")])
def test_an_archive_past_a_limit_is_refused(write, files):
    with pytest.raises(BundleTooLarge):
        unpack(write(files), **LIMITS)


@pytest.mark.parametrize("write", [pack, tar])
def test_damage_anywhere_is_an_error_and_never_a_crash(write):
    archive = write({"SKILL.md": b"some text"})
    refused = 0
    for at in range(len(archive)):
        for damaged in (archive[:at], archive[:at] + b"\xff" + archive[at + 1 :]):
            try:
                assert set(unpack(damaged, max_files=3, max_bytes=20_000).values()) <= {b"some text"}
            except BundleError:
                refused += 1
    assert refused > len(archive)


def test_a_file_that_is_named_goes_without_its_neighbours_unless_it_needs_its_code(tmp_path):
    folder(tmp_path, {"SKILL.md": b"m", "skill.yaml": b"id: a", "taxes.pdf": b""})
    assert find_sources(tmp_path / "SKILL.md")[0].files == {"SKILL.md": b"m"}
    assert find_sources(tmp_path / "skill.yaml")[0].files == {}
    folder(tmp_path, {"code/SKILL.yaml": b"entry: {script: run.py}", "code/run.py": b""})
    assert sorted(find_sources(tmp_path / "code/SKILL.yaml")[0].files) == ["SKILL.yaml", "run.py"]


def test_a_skill_md_brings_the_folder_that_is_named_after_it(tmp_path):
    folder(tmp_path, {"pdf-forms/SKILL.md": b"---\nname: PDF Forms\n---\n", "pdf-forms/fields.md": b""})
    [source] = find_sources(tmp_path / "pdf-forms/SKILL.md")
    assert sorted(source.files) == ["SKILL.md", "fields.md"]
