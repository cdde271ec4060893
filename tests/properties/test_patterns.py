"""The quick ways to match many refs, against trying each ref on each name."""

import difflib
from fnmatch import fnmatchcase

from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec import Raw

from registry.tools import refs, similarity
from registry.tools.listing import Item, Listing
from registry.tools.offer import Offer, Policy
from registry.tools.patterns import Patterns
from registry.tools.refs import Ref
from registry.tools.view import View

WORDS = ["get", "Get", "file", "Files", "delete", "ΔΣ", "İ", "ß", "é", "a", "B", "1", "_", "-", ".", "?", "["]
names = st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map("".join)
EDITS = ["", "x", "*", "?", "[a-z]", "[!a]", "_"]
SPELLINGS = [str, str, str.lower, str.upper, refs.crewai_spelling]


@st.composite
def catalogs_and_patterns(draw):
    """Random patterns would match next to nothing, so each is made from one of the names."""
    catalog = draw(st.lists(names, min_size=1, max_size=8, unique=True))
    patterns = []
    for name in draw(st.lists(st.sampled_from(catalog), max_size=6)):
        text = draw(st.sampled_from(SPELLINGS))(name)
        if draw(st.booleans()):
            cut = draw(st.integers(0, len(text)))
            text = text[:cut] + draw(st.sampled_from(EDITS)) + text[cut + draw(st.integers(0, 2)) :]
        if draw(st.integers(0, 3)) == 0:
            text = text[: -draw(st.integers(1, 3))] + "*"
        patterns.append(text or "x")
    return catalog, list(dict.fromkeys(patterns))


def each_alone(match, patterns, catalog):
    return {pattern: set(found) for pattern in patterns if (found := match(pattern, catalog))}


def as_sets(matches):
    return {pattern: set(found) for pattern, found in matches.items()}


def is_excluded(name, pattern):
    spelling = refs.crewai_spelling(name)
    return (
        name == pattern
        or fnmatchcase(name, pattern)
        or fnmatchcase(name.lower(), pattern.lower())
        or fnmatchcase(spelling, pattern)
        or (spelling and fnmatchcase(spelling, refs.respelt(pattern)))
    )


def plainly_excluded(pattern, catalog):
    return [name for name in catalog if is_excluded(name, pattern)]


@given(catalogs_and_patterns())
@settings(max_examples=500)
@example((["ΔΣa"], ["ΔΣ*"]))
@example((["delete_files", "delete_file"], ["delte_file", "delete_fiel", "dleete_f*"]))
@example((["get_files_" * 30, "get_file_" * 30], ["get_fiels_" * 30, "get_fils_" * 20 + "*", "get_fiel*"]))
def test_many_patterns_match_as_each_does_alone(case):
    catalog, patterns = case
    together = Patterns(patterns)
    excluded = together.excluded(catalog)
    assert as_sets(together.granted(catalog)) == each_alone(refs.granted, patterns, catalog)
    assert as_sets(excluded) == each_alone(plainly_excluded, patterns, catalog)
    typos = {name: pattern for pattern in patterns for name in refs.mistyped(pattern, catalog)}
    assert together.mistyped(catalog, excluded) == typos


@given(catalogs_and_patterns(), st.data())
def test_a_view_holds_what_some_ref_grants_and_none_excludes(case, data):
    catalog, patterns = case
    any_ref = st.builds(Ref, st.sampled_from(["s", "*", "other"]), st.sampled_from([None, *patterns]), st.booleans())
    parsed = data.draw(st.lists(any_ref, max_size=6))
    listing = Listing({"tools": [Item(name, Raw(b"{}")) for name in catalog]})
    offer = Offer(listing, Policy("s", "s", 64, allow=None, deny=[], lock=None))

    def is_named(name, ref):
        match = refs.excluded if ref.excludes else refs.granted
        return ref.server != "other" and (ref.tool is None or name in match(ref.tool, catalog))

    expected = [name for name in catalog if {ref.excludes for ref in parsed if is_named(name, ref)} == {False}]
    assert list(View(parsed).select(offer)) == expected


@given(names | st.just(""), st.lists(names | st.text("ab_", max_size=6), max_size=20, unique=True))
def test_the_closest_names_are_difflibs(typed, catalog):
    assert similarity.closest(typed, catalog, 3) == difflib.get_close_matches(typed, catalog, 3)
