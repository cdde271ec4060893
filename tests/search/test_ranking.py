import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.search.index import Index
from tests.search.catalog import CATALOG, definition, view_of

VIEW = view_of(CATALOG)
INDEX = Index()


def found(query, view=VIEW, index=INDEX, limit=5):
    return [tool.ref for tool in index.search(view, query, limit).tools]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("what will the weather be like?", "sky#forecast"),
        ("get issue", "tracker#get_issue"),
        ("commenting", "tracker#get_issue_comments"),
        ("pull request", "tracker#createPullRequest"),
        ("create_pull_request", "tracker#createPullRequest"),
        ("deleteRepository", "tracker#delete_repository"),
        ("tracker__get_issue", "tracker#get_issue"),
        ("post#send-mail", "post#send-mail"),
        ("postcode", "sky#forecast"),
        ("WEATHER", "sky#forecast"),
        ("wether", "sky#forecast"),
        ("weahter", "sky#forecast"),
        ("repozitery", "tracker#delete_repository"),
        ("repo", "tracker#delete_repository"),
        ("sendmail", "post#send-mail"),
        ("北京今天天气怎么样", "sky#tianqi"),
        ("時刻表", "sky#densha"),
        ("cafe", "sky#menu"),
        ('"weather" AND NOT (city:* OR ^', "sky#forecast"),
    ],
)
def test_the_best_tool_comes_first(query, best):
    assert found(query)[0] == best


@pytest.mark.parametrize("query", ["", "   ", "zzzzqqq", '"', "*", "\0", "\ud800", "🙂", "x" * 1_000_000], ids=len)
def test_a_query_with_no_known_word_finds_nothing(query):
    assert found(query) == []


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text(st.characters()))
def test_any_text_beside_a_word_still_finds_its_tool(noise):
    assert "sky#forecast" in found(f"{noise} forecast", limit=20)


def test_tools_outside_a_view_sway_neither_its_order_nor_its_spelling():
    narrow = {"tracker": VIEW["tracker"]}
    crowded = Index()
    found("x", view_of({"other": [definition(f"n{n}", "comments weather") for n in range(50)]}) | narrow, crowded)
    for query in ("comments branch", "wether", "weather"):
        assert found(query, narrow, crowded) == found(query, narrow, Index())
    assert found("wether", narrow, crowded) == []


def test_a_changed_tool_is_found_by_its_new_words_only():
    index = Index()
    for word, other in [("apples", "pears"), ("pears", "apples")]:
        view = view_of({"shop": [definition("buy", word)]})
        assert (found(word, view, index), found(other, view, index)) == (["shop#buy"], [])


def test_a_server_that_keeps_changing_does_not_fill_the_index():
    index = Index()
    for turn in range(60):
        view = view_of({"shop": [definition(f"t{n}", f"lot{turn}x{n}") for n in range(100)]})
        assert found(f"lot{turn}x7", view, index) == ["shop#t7"]
    assert len(index._documents) < 2000


def test_odd_definitions_are_indexed():
    odd = [{"name": "bare"}, {"name": "typed", "description": 5, "inputSchema": {"properties": {"colour": True}}}]
    view = view_of({"s": odd})
    assert (found("bare", view), found("colour", view)) == (["s#bare"], ["s#typed"])
