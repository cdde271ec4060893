"""The certificates that a server's variables name.

Callers, `.env` files and hosts' files all set those variables, and none of them may widen a sandbox. So a path that it
does not show anyway is never mounted: the server gets a copy that holds the public certificates and nothing else.
"""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from transports.protocol.failure import Failure
from transports.stdio.sandbox.layout import Layout

_LIST_OF_FOLDERS = "SSL_CERT_DIR"
_VARIABLES = (
    _LIST_OF_FOLDERS,
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
)
_COPIES = Path("/sandbox/certificates")
_PUBLIC = re.compile(rb"-----BEGIN ((?:TRUSTED |X509 )?CERTIFICATE|X509 CRL)-----[A-Za-z0-9+/=\s]+-----END \1-----")
_MOST_FILES = 1000  # bubblewrap takes 9,000 arguments
_LARGEST_FILE = 16 * 2**20


class Certificates:
    """Reads the disk."""

    def __init__(self, env: Mapping[str, str], layout: Layout) -> None:
        self.files: dict[Path, bytes] = {}  # by their place in the sandbox
        self._layout = layout
        self._places: dict[str, str] = {}
        self.variables = {name: self._value(name, env[name]) for name in _VARIABLES if env.get(name)}

    def _value(self, name: str, text: str) -> str:
        paths = text.split(os.pathsep) if name == _LIST_OF_FOLDERS else [text]
        for path in paths:
            if path not in self._places:
                self._places[path] = self._place(path)
        if len(self.files) > _MOST_FILES:
            raise Failure("unavailable", f"{name} names over {_MOST_FILES} files of certificates. Join them in one")
        return os.pathsep.join(self._places[path] for path in paths)

    def _place(self, text: str) -> str:
        path = self._layout.cwd / text
        if not text or self._layout.shows(path):
            return text
        place = _COPIES / str(len(self._places))
        if content := self._public_part(path):
            self.files[place / path.name] = content
            return str(place / path.name)
        copies = {place / name: content for name, content in islice(self._in_folder(path), _MOST_FILES + 1)}
        self.files |= copies
        return str(place) if copies else text

    def _in_folder(self, folder: Path) -> Iterator[tuple[str, bytes]]:
        """Under their own names, by which OpenSSL finds them."""
        with contextlib.suppress(OSError):
            for file in folder.iterdir():
                if content := self._public_part(file):
                    yield file.name, content

    def _public_part(self, file: Path) -> bytes:
        if not os.path.isfile(file) or self._layout.hides(file):
            return b""
        try:
            # A server may have put a pipe there meanwhile.
            with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb") as opened:
                size = os.fstat(opened.fileno()).st_size
                data = opened.read(size) if size <= _LARGEST_FILE else b""
        except OSError:
            return b""
        return b"".join(found[0] + b"\n" for found in _PUBLIC.finditer(data))
