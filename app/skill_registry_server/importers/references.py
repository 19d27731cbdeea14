"""Follows `$ref` within a document, and into the other files that its reader lets it have."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from skill_registry_server.importers.result import CannotImport, text_of
from skill_registry_server.validation.schema_graph import follow_pointer

Reader = Callable[[str], tuple[str, Any]]
"""Takes an address. Returns the address at which the file was found, and its value. Raises CannotImport."""

_IS_NAME = re.compile(r"[!$-Z_a-z~]+#?").fullmatch  # an address with no fragment


def is_reference(node: Any) -> bool:
    return isinstance(node, dict) and isinstance(node.get("$ref", False), str | None)


class Documents:
    """A document and the files that it refers to, each read once, when it is first needed.

    A reference is relative to the file that holds it, so pass nodes as they were read, and not copies.
    """

    def __init__(self, root: dict[str, Any], url: str = "", read: Reader | None = None) -> None:
        self.root, self._url, self._read = root, url, read
        self._files: dict[str, tuple[str, Any] | str] = {url: (url, root)}  # or why it cannot be read
        self._named: dict[str, Any] = {}  # by `$id`, `$self` or `$anchor`
        self._bases: dict[int, tuple[str, str]] = {}
        self._located: dict[tuple[str, str, str], tuple[str, Any]] = {}
        self._index(url, root)

    def locate(self, node: dict[str, Any]) -> tuple[str, Any]:
        """The full address that a reference stands for, and the value there. Raises CannotImport."""
        if node["$ref"] is None:
            raise CannotImport("It has an empty `$ref`. In YAML, put one that starts with # in quotes.")
        key = (*self._bases.get(id(node), (self._url, self._url)), node["$ref"])
        if key not in self._located:
            try:
                self._located[key] = self._find(*key)
            except RecursionError:
                raise CannotImport(f"{node['$ref']} refers only to itself.") from None
        return self._located[key]

    def follow(self, node: Any) -> Any:
        """The value at the end of a chain of references. Keys written beside them override an object's."""
        seen: set[str] = set()
        siblings: dict[str, Any] = {}
        while is_reference(node):
            reference = node["$ref"]
            siblings = {key: value for key, value in node.items() if key != "$ref"} | siblings
            address, node = self.locate(node)
            if address in seen:
                raise CannotImport(f"{reference} refers only to itself.")
            seen.add(address)
        return node | siblings if siblings and isinstance(node, dict) else node

    def resolved(self, node: Any) -> dict[str, Any]:
        """The object that a node is or refers to. One that is left out is empty."""
        value = self.follow(node)
        if isinstance(value, dict):
            return value
        if is_reference(node) and not isinstance(value, bool):
            raise CannotImport(f"It refers to {node['$ref']}, which is not an object.")
        if value and value is not True:
            raise CannotImport(f"It has {str(value)[:60]!r} where an object belongs.")
        return {}

    def text(self, node: Any) -> str:
        return text_of(self.follow(node))

    def _find(self, file: str, base: str, reference: str) -> tuple[str, Any]:
        path, fragment = urldefrag(reference)
        try:
            if (name := urljoin(base, path) if path else base) in self._named:
                return self._within(name, self._named[name], fragment)
        except (LookupError, TypeError, ValueError):
            pass  # Many a schema has an `$id`, and still refers from the top of its file.
        try:
            # A file is known by the name that it gives itself, but its neighbours are beside where it was found.
            beside = path.removeprefix(urljoin(base, ".")) if base != file else path
            return self._within(*self._file(urljoin(file, beside), reference), fragment)
        except (LookupError, TypeError, ValueError):
            raise CannotImport(f"It refers to {reference}, which is not in the document.") from None

    def _within(self, url: str, value: Any, fragment: str) -> tuple[str, Any]:
        address, pointer = f"{url}#{fragment}", unquote(fragment)
        if pointer and not pointer.startswith("/"):
            return address, self._named[address]
        for part in pointer.split("/")[1:]:
            # `components: {schemas: {$ref: index.yaml}}` is not OpenAPI, but many documents are split so.
            if is_reference(value) and len(value) == 1:
                value = self.follow(value)
            value = follow_pointer(value, f"/{part}")[1]
        return address, value

    def _file(self, url: str, reference: str) -> tuple[str, Any]:
        if url not in self._files:
            try:
                if self._read is None:
                    raise CannotImport("it is another document")
                found_at, value = self._read(url)
            except CannotImport as reason:
                self._files[url] = str(reason).rstrip(".")
            else:
                if found_at not in self._files:
                    self._files[found_at] = found_at, value
                    self._index(found_at, value)
                self._files[url] = self._files[found_at]
        if isinstance(file := self._files[url], str):
            raise CannotImport(f"Its reference to {reference} cannot be followed: {file}.")
        return file

    def _index(self, url: str, document: Any) -> None:
        """Notes what each reference is relative to, and the names that schemas give themselves."""
        unvisited = [(document, url)] if isinstance(document, dict | list) else []
        while unvisited:
            node, base = unvisited.pop()
            if isinstance(node, dict):
                if isinstance(name := node.get("$id", node.get("$self")), str) and _IS_NAME(name):
                    base = urljoin(base, name.rstrip("#"))
                    self._named.setdefault(base, node)
                if isinstance(anchor := node.get("$anchor"), str):
                    self._named.setdefault(f"{base}#{anchor}", node)
                if "$ref" in node and (url, base) != (self._url, self._url):
                    self._bases[id(node)] = url, base
            children = node.values() if isinstance(node, dict) else node
            unvisited += [(child, base) for child in children if isinstance(child, dict | list)]
