"""A bundle's files in the one form that is stored and hashed."""

from skill_registry_server.core.jsontext import digest_bytes


def as_text(content: bytes) -> str | None:
    """None for a binary file. A PDF may be plain ASCII, but counts its own bytes."""
    if b"\0" in content or content.startswith(b"%PDF-"):
        return None
    try:
        return content.decode()
    except UnicodeDecodeError:
        return None


def normalise(path: str, content: bytes) -> bytes:
    """Text gets LF line ends, so checkouts on any system agree. Batch files need CRLF, and get that."""
    is_batch = path.lower().endswith((".bat", ".cmd"))
    if not (is_batch or b"\r\n" in content) or as_text(content) is None:
        return content
    *lines, last = content.split(b"\n")
    return (b"\r\n" if is_batch else b"\n").join([*(line.rstrip(b"\r") for line in lines), last])


def file_digest(path: str, content: bytes) -> str:
    return digest_bytes(normalise(path, content))
