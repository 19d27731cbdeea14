"""A bundle's files in the one form that is stored and hashed."""


def as_text(content: bytes) -> str | None:
    """Decode a text file, or return None. A PDF may be plain ASCII, but holds byte offsets, so it is binary."""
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
