"""The stored lists of one server under one set of credentials, and which of them a client is served. No I/O."""

from collections import deque
from typing import NamedTuple

from gateway.catalog import freshness
from gateway.servers.files import OnDisk
from registry.store.catalogs import Stored, shared_copy
from registry.tools.listing import Listing
from registry.tools.offer import Entry
from transports.handshake import Verdict
from transports.protocol.client_info import APPS

_MOST_VARIANTS = 64
_MOST_DOUBTS = 8


class Variant(NamedTuple):
    """All that a server's list may depend on, beside its definition and credentials."""

    features: str  # of the client
    place: str  # a digest of the caller's folder and variables, where those reach the server
    program: str  # a digest of the path at which its command was found; empty if that is not known
    # Set if a client's instance gave the list in a legacy revision, and the server may have the modern one too.
    revision: str = ""

    @classmethod
    def parse(cls, text: str) -> "Variant":
        rest, _, revision = text.partition("~")
        rest, _, program = rest.partition("#")
        features, _, place = rest.partition("@")
        return cls(features, place, program, revision)

    def __str__(self) -> str:
        text = f"{self.features}@{self.place}#{self.program}"
        return f"{text}~{self.revision}" if self.revision else text

    def is_beside(self, other: "Variant") -> bool:
        """Whether they differ in the client's features at most."""
        if self.program and other.program and self.program != other.program:
            return False
        return self.place == other.place


def without_apps(features: str) -> str:
    return features.removesuffix(f",{APPS}")


class Lists:
    def __init__(self, key: str, name: str, *, is_durable: bool) -> None:
        self.key = key
        self.name = name
        self.is_durable = is_durable
        self.is_loaded = not is_durable
        self.entries: dict[Variant, Entry] = {}  # the oldest first
        self.verdict: Verdict | None = None
        self._doubts: deque[tuple[str, Listing]] = deque(maxlen=_MOST_DOUBTS)
        self._sufficient: dict[tuple[str, str, OnDisk, bool], Entry] = {}  # emptied whenever `entries` changes

    def best(self, variant: Variant, stamp: str) -> Entry | None:
        """The list for this client or, until that is fetched, one that was given to a client with other features."""
        if entry := self.exact(variant, stamp):
            return entry
        others = self.beside(variant) or self._agreed(variant, stamp)
        return next(reversed(others.values()), None)

    def exact(self, variant: Variant, stamp: str) -> Entry | None:
        if entry := self.entries.get(variant):
            return entry
        for other, entry in reversed(self.entries.items()):
            if other.features == variant.features and other.is_beside(variant):
                return entry
        return self._agreed(variant, stamp).get(variant.features)

    def sufficient(self, features: str, place: str, on_disk: OnDisk, ignores_apps: bool) -> Entry | None:
        """The best list, if nothing but its age or its files could call for another."""
        asked = features, place, on_disk, ignores_apps
        if entry := self._sufficient.get(asked):
            return entry
        variant = Variant(features, place, on_disk.program)
        entry = self.exact(variant, on_disk.stamp)
        if entry is None and ignores_apps:
            entry = self.exact(variant._replace(features=without_apps(features)), on_disk.stamp)
        if entry is None or entry is not self.best(variant, on_disk.stamp):
            return None
        if self.revision_of(entry) or freshness.is_empty(entry.listing):
            return None
        if len(self._sufficient) >= _MOST_VARIANTS:
            self._sufficient.clear()
        self._sufficient[asked] = entry
        return entry

    def revision_of(self, entry: Entry) -> str:
        """The one revision for which it is known to hold. Empty if it holds for all."""
        return next((variant.revision for variant, each in self.entries.items() if each is entry), "")

    def beside(self, variant: Variant) -> dict[Variant, Entry]:
        return {other: entry for other, entry in self.entries.items() if other.is_beside(variant)}

    def newest(self) -> Entry | None:
        return next(reversed(self.entries.values()), None)

    def put(self, variant: Variant, listing: Listing) -> Entry:
        """The caller renews the entry."""
        self._sufficient.clear()
        same = [other for other in self.beside(variant) if other.features == variant.features]
        replaced = [self.entries.pop(other) for other in same]
        entry = next((each for each in replaced if each.listing == listing), None)
        self.entries[variant] = entry = entry or Entry(shared_copy(listing, self.entries.values()), 0)
        if len(self.entries) > _MOST_VARIANTS:
            del self.entries[next(iter(self.entries))]
        return entry

    def doubt(self, variant: Variant, stamp: str, seen: Listing) -> None:
        """An instance has listed something else. In case that is just how it differs by client, once is enough."""
        if (variant.place, seen) in self._doubts:
            return
        self._doubts.append((variant.place, seen))
        for entry in (self.beside(variant) or self._agreed(variant, stamp)).values():
            if entry.listing.items != seen.items:
                entry.expire()

    def remove(self, variant: Variant) -> None:
        self._sufficient.clear()
        del self.entries[variant]

    def set_verdict(self, verdict: Verdict) -> None:
        self.verdict = verdict

    def restore(self, stored: Stored | None) -> None:
        if stored and not self.is_loaded:
            self._sufficient.clear()
            self.entries = {Variant.parse(text): entry for text, entry in stored.entries.items()} | self.entries
            if stored.verdict and not self.verdict:
                self.verdict = Verdict(*stored.verdict)
        self.is_loaded = True

    def merge(self, stored: Stored) -> list[tuple[Entry, Entry]]:
        """Take in what another replica has stored. Returns each list that has changed, before and after."""
        if stored.verdict and not self.verdict:
            self.verdict = Verdict(*stored.verdict)
        theirs = {Variant.parse(text): entry for text, entry in stored.entries.items()}
        if not theirs:
            return []
        newest = max(theirs.values(), key=lambda entry: entry.fetched)
        # A list that is newer than all of theirs, or from other files than theirs, stays as it is.
        outdated = {
            variant: entry
            for variant, entry in self.entries.items()
            if entry.is_durable and entry.fetched <= newest.fetched and entry.stamp == theirs.get(variant, newest).stamp
        }
        for variant in outdated.keys() - theirs.keys():
            self.remove(variant)
        for variant, entry in theirs.items():
            if variant in outdated or variant not in self.entries:
                self.put(variant, entry.listing).renew(entry.fetched, entry.expires, entry.stamp)
        pairs = ((before, self.best(variant, before.stamp or "")) for variant, before in outdated.items())
        return [(before, after) for before, after in pairs if after and after.listing != before.listing]

    def snapshot(self) -> Stored:
        entries = {str(variant): entry for variant, entry in self.entries.items() if entry.is_durable}
        verdict = self.verdict
        if verdict is None or not verdict.is_firm:
            return Stored(entries, None)
        return Stored(entries, (verdict.transport, verdict.lacks, verdict.revision))

    def _agreed(self, variant: Variant, stamp: str) -> dict[str, Entry]:
        """By features, the lists that two places or more gave alike from the same files. None once two differed."""
        if not variant.place:
            return {}
        by_features: dict[str, list[Entry]] = {}
        for other, entry in self.entries.items():
            if other.program == variant.program and entry.stamp == stamp:
                by_features.setdefault(other.features, []).append(entry)
        # Equal lists are one object.
        if any(entry.listing is not given[0].listing for given in by_features.values() for entry in given):
            return {}
        return {features: given[-1] for features, given in by_features.items() if len(given) > 1}
