"""The indexed tools. Each distinct definition has one row, however many views hold it."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from registry.search.postings import Postings, Row
from registry.search.text import fields, words
from registry.tools.listing import Tool


class Document(Struct, frozen=True, gc=False):
    row: int
    tool: Tool
    name_length: int  # in words
    description_length: int
    parameters_length: int
    vocabulary: str  # its distinct words, with spaces between


@dataclass(eq=False, slots=True)
class Shelf:
    """One server's tools, as some view has them."""

    tools: Mapping[str, Tool]
    documents: list[Document]  # in the order of `tools`
    vectors: Any = None  # a matrix, once the embedding model has made it


class Documents:
    def __init__(self) -> None:
        self.postings = Postings()
        self._by_digest: dict[bytes, Document] = {}
        self._rows = itertools.count()

    def __len__(self) -> int:
        return len(self._by_digest)

    def shelve(self, servers: Iterable[Mapping[str, Tool]]) -> list[Shelf]:
        """A shelf for each server's tools. Only definitions that were not seen before are read."""
        digested = [(tools, [_digest(tool) for tool in tools.values()]) for tools in servers]
        added: dict[bytes, Document] = {}

        def new_rows() -> Iterator[Row]:
            for tools, digests in digested:
                for tool, digest in zip(tools.values(), digests, strict=True):
                    if digest not in self._by_digest and digest not in added:
                        row, found = next(self._rows), _words(tool)
                        added[digest] = _document(row, tool, *found)
                        yield row, found

        self.postings.add(new_rows())
        self._by_digest |= added
        return [Shelf(tools, [self._by_digest[digest] for digest in digests]) for tools, digests in digested]

    def keep_only(self, shelves: Iterable[Shelf]) -> None:
        kept = {document.row for shelf in shelves for document in shelf.documents}
        self.postings.remove((each.row, _words(each.tool)) for each in self._by_digest.values() if each.row not in kept)
        self._by_digest = {digest: each for digest, each in self._by_digest.items() if each.row in kept}


def _words(tool: Tool) -> list[list[str]]:
    return [words(text) for text in fields(tool)]


def _document(
    row: int, tool: Tool, server: list[str], name: list[str], description: list[str], parameters: list[str]
) -> Document:
    vocabulary = " ".join({*server, *name, *description, *parameters})
    return Document(row, tool, len(name), len(description), len(parameters), vocabulary)


def _digest(tool: Tool) -> bytes:
    return hashlib.sha256(f"{tool.ref}\0".encode() + tool.definition).digest()
