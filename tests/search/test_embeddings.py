"""These download the default model, 23 MB, once."""

import sqlite3

from registry.search.extra import DEFAULT_MODEL, fusion
from registry.search.index import Index
from tests.search.catalog import CATALOG, view_of

VIEW = view_of(CATALOG)


def test_meaning_finds_what_shares_no_word(tmp_path):
    index, meaning = Index(), fusion(DEFAULT_MODEL, tmp_path, patience=150)
    assert index.search(VIEW, "is rain expected tomorrow", 3).tools == []
    found = index.search(VIEW, "is rain expected tomorrow", 3, meaning)
    assert (found.tools[0].ref, found.notice) == ("sky#forecast", None)
    assert index.search(VIEW, "天气", 3, meaning).tools[0].ref == "sky#tianqi"
    assert index.search({"post": VIEW["post"]}, "is rain expected tomorrow", 3, meaning).tools == []
    assert sqlite3.connect(tmp_path / "vectors.db").execute("SELECT count(*) FROM vectors").fetchone() == (9,)


def test_a_corrupt_cache_of_vectors_costs_only_time(tmp_path):
    (tmp_path / "vectors.db").write_bytes(b"not a database" * 100)
    found = Index().search(VIEW, "is rain expected tomorrow", 3, fusion(DEFAULT_MODEL, tmp_path, patience=150))
    assert found.tools[0].ref == "sky#forecast"


def test_a_model_that_cannot_be_loaded_leaves_the_keywords_and_says_so(tmp_path):
    found = Index().search(VIEW, "weather", 3, fusion(str(tmp_path / "gone"), tmp_path, patience=150))
    assert found.tools[0].ref == "sky#forecast"
    assert "keywords alone" in found.notice and "gone cannot be used" in found.notice
