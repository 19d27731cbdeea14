"""Reads zip and tar.gz archives in memory, within limits, and writes zips."""

import gzip
import io
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, Self

from skill_registry.bundles.paths import BundleError, BundleTooLarge, clean_path, is_ignored

_ZIP, _GZIP = b"PK", b"\x1f\x8b"
_UNIX = 3
_READ_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, OSError, EOFError, RuntimeError, ValueError)


class Executable(bytes):
    """The content of a file that has its executable bit set."""


def with_mode(content: bytes, mode: int) -> bytes:
    return Executable(content) if mode & stat.S_IXUSR else content


def executable_paths(files: Mapping[str, bytes]) -> set[str]:
    """The files to make executable. Where none has the bit, as on Windows, those that start with `#!`."""
    marked = {path for path, content in files.items() if isinstance(content, Executable)}
    return marked or {path for path, content in files.items() if content.startswith(b"#!")}


class _Member(NamedTuple):
    name: str
    size: int
    is_regular: bool
    read: Callable[[], bytes]


def is_archive(content: bytes) -> bool:
    return content.startswith((_ZIP + b"\x03\x04", _ZIP + b"\x05\x06", _GZIP))


def unpack(archive: bytes, *, max_files: int, max_bytes: int) -> dict[str, bytes]:
    """Read an archive's files, by normalised path, without the ignored ones."""
    if not is_archive(archive):
        raise BundleError("This is neither a zip nor a tar.gz archive.")
    # A tar is inflated whole, with its headers and the files that are ignored.
    members = _zip(archive) if archive.startswith(_ZIP) else _tar(archive, 4 * max_bytes + 4096 * max_files)
    files: dict[str, bytes] = {}
    size = 0
    try:
        for member in members:
            path = clean_path(member.name)
            if is_ignored(path):
                continue
            if not member.is_regular:
                raise BundleError(f"{path!r} is a link or a device. Put the file itself in its place.")
            if path in files or not path:
                raise BundleError(f"The archive holds {member.name!r} twice, or a file with no name.")
            size += member.size
            check_size(len(files) + 1, size, max_files=max_files, max_bytes=max_bytes)
            files[path] = member.read()
    except BundleError:
        raise
    except UnicodeDecodeError:
        raise BundleError("The archive's file names are not UTF-8. Pack it again with UTF-8 names.") from None
    except _READ_ERRORS as error:
        raise BundleError(f"The archive is damaged: {error}") from None
    return files


def check_size(files: int, size: int, *, max_files: int, max_bytes: int) -> None:
    if files > max_files:
        raise BundleTooLarge(f"Too many files: the limit is {max_files:,}.")
    if size > max_bytes:
        raise BundleTooLarge(f"The files are too large: the limit is {max_bytes:,} bytes unpacked.")


def pack(files: Mapping[str, bytes]) -> bytes:
    """Write a reproducible zip: its bytes depend on the files alone."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(files):
            entry = zipfile.ZipInfo(path)
            mode = 0o755 if isinstance(files[path], Executable) else 0o644
            entry.create_system, entry.external_attr = _UNIX, (stat.S_IFREG | mode) << 16
            archive.writestr(entry, files[path], zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def _zip(content: bytes) -> Iterator[_Member]:
    def read(entry: zipfile.ZipInfo) -> bytes:
        # The other methods inflate without bound, whatever size the entry declares.
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BundleError(f"{entry.filename!r} is encrypted, or not compressed with deflate.")
        with archive.open(entry) as file:
            return with_mode(file.read(entry.file_size + 1), entry.external_attr >> 16)

    # macOS writes UTF-8 names without setting the flag that says so.
    with zipfile.ZipFile(io.BytesIO(content), metadata_encoding="utf-8") as archive:
        for entry in archive.infolist():
            kind = stat.S_IFMT(entry.external_attr >> 16)
            if kind != stat.S_IFDIR and not entry.filename.endswith(("/", "\\")):
                is_regular = kind in (0, stat.S_IFREG, stat.S_IFIFO)  # `zip` marks piped input as a FIFO
                yield _Member(entry.orig_filename, entry.file_size, is_regular, partial(read, entry))


def _tar(content: bytes, max_inflated: int) -> Iterator[_Member]:
    inflated = io.BytesIO()
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
        while chunk := stream.read(1 << 20):
            inflated.write(chunk)
            if inflated.tell() > max_inflated:
                raise BundleTooLarge(f"The archive is too large: it inflates past {max_inflated:,} bytes.")
    inflated.seek(0)

    def read(entry: tarfile.TarInfo) -> bytes:
        file = archive.extractfile(entry)
        return with_mode(file.read() if file else b"", entry.mode)

    cost = 0

    class Header(tarfile.TarInfo):
        @classmethod
        def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
            """Limit extended headers, which older Pythons read in quadratic time while holding the GIL."""
            nonlocal cost
            header = super().frombuf(buf, encoding, errors)
            if header.type in (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE):
                cost += (header.size if header.size >= 0 else max_inflated) ** 2
                if cost > 16 * max_inflated:
                    raise BundleTooLarge("The archive's extended headers are too large. Pack it as a zip.")
            return header

    with tarfile.open(fileobj=inflated, mode="r:", encoding="utf-8", tarinfo=Header) as archive:
        for entry in archive:
            # Older Pythons also follow a negative size backwards for ever, and copy global headers into every entry.
            if entry.size < 0 or archive.offset <= entry.offset:
                raise ValueError("a file's size is negative")
            archive.pax_headers = {}
            if not entry.isdir():
                yield _Member(entry.name, entry.size, entry.isreg(), partial(read, entry))
