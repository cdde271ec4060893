"""The exact requests that arguments become."""

import json

import pytest
from starlette.responses import RedirectResponse

from tests.openapi.mirror import Mirror, document, get, parameter, post
from tests.support.project import Project
from tests.support.wire import first_json, text

VALUES = ["blue", ["blue", "black"], {"R": 100, "G": 200}]
# As in the specification's table of styles.
STYLES = {
    ("path", "simple", False): ["blue", "blue,black", "R,100,G,200"],
    ("path", "simple", True): ["blue", "blue,black", "R=100,G=200"],
    ("path", "label", False): [".blue", ".blue,black", ".R,100,G,200"],
    ("path", "label", True): [".blue", ".blue.black", ".R=100.G=200"],
    ("path", "matrix", False): [";color=blue", ";color=blue,black", ";color=R,100,G,200"],
    ("path", "matrix", True): [";color=blue", ";color=blue;color=black", ";R=100;G=200"],
    ("query", "form", False): ["color=blue", "color=blue,black", "color=R,100,G,200"],
    ("query", "form", True): ["color=blue", "color=blue&color=black", "R=100&G=200"],
    ("query", "spaceDelimited", False): ["color=blue", "color=blue%20black", "color=R%20100%20G%20200"],
    ("query", "pipeDelimited", False): ["color=blue", "color=blue%7Cblack", "color=R%7C100%7CG%7C200"],
    ("query", "deepObject", True): [
        "color=blue",
        "color%5B%5D=blue&color%5B%5D=black",
        "color%5BR%5D=100&color%5BG%5D=200",
    ],
    ("header", "simple", False): ["blue", "blue,black", "R,100,G,200"],
    ("header", "simple", True): ["blue", "blue,black", "R=100,G=200"],
    ("cookie", "form", False): ["color=blue", "color=blue,black", "color=R,100,G,200"],
}
FORM = "application/x-www-form-urlencoded"
MULTI = {"x-multi-segment": True}
PATHS = {
    "/users/{id}": get("user", parameter("id", "path", description="A URL-encoded name")),
    "/users/{id}/keys": get("keys"),
    "/users/all": get("everyone"),
    "/tree/{ref}": get("tree", parameter("ref", "path", allowReserved=True)),
    # As in GitHub's document.
    "/contents/{path}": get("content", parameter("path", "path", **MULTI)),
    "/git/ref/{ref}": get("ref", parameter("ref", "path", example="heads/a", **MULTI)),
    "/branches/{branch}": get("branch", parameter("branch", "path", **MULTI)),
    "/branches/{branch}/protection": get("protection", parameter("branch", "path", **MULTI)),
    "/compare/{basehead}": get("compare", parameter("basehead", "path", **MULTI)),
    "/compare/{base}...{head}": get("compare_two"),
    "/labels/{label}": get("label"),
    "/labels/{label}/issues": get("labelled"),
    "/files": get("files"),
    "/files/{path}": get("file", parameter("path", "path", **MULTI)),
    "/users/{id}/a/{name}": get("alias"),
    "/users/{id}/followers": get("followers", parameter("id", "path", format="path")),
    "/find": get(
        "find",
        parameter("$filter", "query"),
        parameter("owner", "query"),
        parameter("link", "query", allowReserved=True),
        parameter("where", "query", content={"application/json": {"schema": {}}}),
        *(parameter(name, "header") for name in ("X-Note", "Host", "X-HTTP-Method-Override")),
        parameter("x-key", "header", required=True),
        parameter("key", "query", required=True),
    ),
    "/old?kind=a&q={words}": get("old"),
    "/away": get("away"),
    "/moved": get("moved"),
    "/other": get("other", servers=[{"url": "https://api.example/v9"}]),
    "/charge": post(
        "charge",
        FORM,
        {"properties": {"card": {}, "note": {}, "more": {}}},
        encoding={"card": {"style": "deepObject"}, "more": {"explode": True}},
    ),
    "/list": post("list", "application/json", {"type": "array"}),
    "/xml": post("xml", "application/xml", {"type": "object"}),
    "/blob": post("blob", "image/*", {"type": "string", "format": "binary"}),
}
SWAGGER = """
swagger: 2.0
host: {host}
schemes: [http]
basePath: /v2/
paths:
  /pets/{{ids}}:
    parameters: [{{name: ids, in: path, type: array}}]
    post:
      operationId: form
      parameters:
        - {{name: csv, in: query, type: array}}
        - {{name: tsv, in: query, type: array, collectionFormat: tsv}}
        - {{name: multi, in: formData, type: array, collectionFormat: multi}}
    put:
      operationId: json
      parameters: [{{name: pet, in: body, schema: {{$ref: "#/definitions/Pet"}}}}]
    patch:
      operationId: upload
      parameters: [{{name: photo, in: formData, type: file}}]
definitions:
  Pet: {{properties: {{name: {{type: string}}}}}}
"""


def name_of(style):
    return "-".join(map(str, style))


@pytest.fixture(scope="module")
def mirror():
    with Mirror() as running:
        yield running


@pytest.fixture(scope="module")
def wire(module_home, mirror):
    styled = {}
    for key in STYLES:
        location, style, explode = key
        path = f"/{name_of(key)}/{'{color}' if location == 'path' else ''}"
        styled[path] = get(name_of(key), parameter("color", location, style=style, explode=explode))
    files = {
        "styles": json.dumps(document(styled, servers=[{"url": mirror.origin}])),
        "api": json.dumps(document(PATHS, servers=[{"url": "https://api.example/v1"}])),
        "swagger": SWAGGER.format(host=mirror.origin.removeprefix("http://")),
    }
    servers = {name: {"openapi": name} for name in files}
    servers["api"] |= {"url": f"{mirror.origin}/v2/?key=k", "headers": {"X-Key": "configured"}, "slashes": ["label"]}
    with Project(module_home) as project:
        for name, content in files.items():
            (project.folder / name).write_text(content)
        yield project.write(servers).wire()


@pytest.mark.parametrize("style", STYLES, ids=name_of)
def test_each_style_is_written_as_specified(wire, style):
    for value, expected in zip(VALUES, STYLES[style], strict=True):
        seen = first_json(wire.call(f"styles#{name_of(style)}", color=value))
        in_target = seen["target"].removeprefix(f"/{name_of(style)}/").removeprefix("?")
        assert (in_target or seen["headers"].get("color") or seen["headers"]["cookie"]) == expected


@pytest.mark.parametrize(
    ("tool", "arguments", "target"),
    [
        ("user", {"id": "@host:1/a?b#c"}, "/v2/users/%40host%3A1%2Fa%3Fb%23c?key=k"),
        ("user", {"id": "%2e%2e."}, "/v2/users/%252e%252e.?key=k"),
        ("content", {"path": ".github/a b/c..d%.yml"}, "/v2/contents/.github/a%20b/c..d%25.yml?key=k"),
        ("label", {"label": "kind/bug"}, "/v2/labels/kind%2Fbug?key=k"),
        ("content", {"path": ""}, "/v2/contents/?key=k"),
        ("ref", {"ref": "heads/feature/a"}, "/v2/git/ref/heads/feature/a?key=k"),
        ("branch", {"branch": "fix/protection/a"}, "/v2/branches/fix/protection/a?key=k"),
        ("protection", {"branch": "fix/a"}, "/v2/branches/fix/a/protection?key=k"),
        ("compare", {"basehead": "main...dev"}, "/v2/compare/main...dev?key=k"),
        ("compare", {"basehead": "main...fix/a"}, "/v2/compare/main...fix/a?key=k"),
        ("user", {"id": 7.0}, "/v2/users/7?key=k"),
        ("tree", {"ref": "heads/a?b"}, "/v2/tree/heads/a%3Fb?key=k"),
        ("find", {"filter": "a b", "owner": None}, "/v2/find?key=k&%24filter=a%20b"),
        ("find", {"link": "/a?b&key=x#"}, "/v2/find?key=k&link=/a?b%26key%3Dx%23"),
        ("find", {"where": {"a": 1}}, "/v2/find?key=k&where=%7B%22a%22%3A1%7D"),
        ("old", {"q": "x"}, "/v2/old?key=k&kind=a&q=x"),
        ("other", {}, "/v9/other?key=k"),
    ],
)
def test_arguments_stay_in_their_place(wire, tool, arguments, target):
    seen = first_json(wire.call(f"api#{tool}", **arguments))
    assert (seen["target"], seen["headers"]["x-key"]) == (target, "configured")


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        ("user", {}, "`id` must be given"),
        ("user", {"id": None}, "cannot be null"),
        ("user", {"id": ""}, "cannot be empty"),
        ("user", {"id": ".."}, "cannot be `.` or `..`"),
        ("user", {"id": "a/../../b"}, "cannot be `.` or `..`"),
        ("tree", {"ref": "../users"}, "cannot be `.` or `..`"),
        *(
            ("content", {"path": path}, "cannot be `.` or `..`")
            for path in ("a/..", "..\\a", "..;/a", "%2e%2E/a", "..%2fa", "%252e%252e/a", "..\t/a", "\uff0e\uff0e/a")
        ),
        *(
            ("branch", {"branch": branch}, "another operation, `protection`")
            for branch in ("fix/a/protection", "a/protection/", "a//Protection", "a%2Fprotection", "a/protection;b")
        ),
        ("content", {"path": "%" + "25" * 20 + "2e"}, "encoded too many times"),
        ("followers", {"id": "pat/a"}, "another operation, `alias`"),
        ("label", {"label": "kind/bug/issues"}, "another operation, `labelled`"),
        ("content", {"path": "a/" * 10_000}, "characters at most"),
        ("branch", {"branch": ""}, "cannot be empty"),
        ("file", {"path": ""}, "another operation, `files`"),
        ("keys", {"id": "a\\b"}, "cannot hold a slash"),
        ("user", {"id": "a/keys"}, "another operation, `keys`"),
        ("user", {"id": "all"}, "another operation, `everyone`"),
        ("find", {"filter": {"key": "mine"}}, "cannot set `key`"),
        ("find", {"filter": {"owner": "me"}}, "cannot set `owner`"),
        ("find", {"X-Note": "a\r\nHost: b"}, "one line"),
        ("find", {"Host": "b"}, "no argument `Host`. The tool takes `filter`, `owner`, `link`, `where`, `X-Note`."),
        ("charge", {"more": {"note": "x"}}, "cannot set `note`"),
        ("blob", {"body": {"base64": "?"}}, "not base64"),
        ("blob", {"body": {"text": "", "content_type": "a/b\r\nX: y"}}, "must be like"),
    ],
)
def test_arguments_that_would_leave_their_place_are_not_sent(wire, mirror, tool, arguments, reason):
    before = len(mirror.requests)
    result = wire.call(f"api#{tool}", **arguments)
    assert result["isError"] and reason in text(result)
    assert len(mirror.requests) == before


@pytest.mark.parametrize(
    ("ref", "arguments", "media_type", "body"),
    [
        ("api#charge", {"card": {"a": [{"b": 1}]}}, FORM, "card%5Ba%5D%5B0%5D%5Bb%5D=1"),
        ("api#charge", {"note": {"a": 1}}, FORM, "note=%7B%22a%22%3A1%7D"),
        ("api#list", {"body": [1]}, "application/json", "[1]"),
        ("api#xml", {"body": "<a/>"}, "application/xml", "<a/>"),
        ("api#blob", {"body": {"base64": "AP8=", "content_type": "image/gif"}}, "image/gif", "\0\xff"),
        ("swagger#json", {"ids": [1], "name": None}, "application/json", '{"name":null}'),
        ("swagger#json", {"ids": [1]}, None, ""),
    ],
)
def test_bodies(wire, ref, arguments, media_type, body):
    seen = first_json(wire.call(ref, **arguments))
    assert (seen["headers"].get("content-type"), seen["body"]) == (media_type, body)
    assert seen["headers"]["content-length"] == str(len(body))


def test_swagger_collections_and_uploads(wire):
    seen = first_json(wire.call("swagger#form", ids=[1, 2], csv=["a", "b,c"], tsv=["a", "b"], multi=["a", "b"]))
    assert (seen["target"], seen["body"]) == ("/v2/pets/1,2?csv=a,b%2Cc&tsv=a%09b", "multi=a&multi=b")
    seen = first_json(wire.call("swagger#upload", ids=[1], photo={"text": "x", "filename": "a.txt"}))
    assert 'name="photo"; filename="a.txt"' in seen["body"]


def test_a_redirect_is_followed_only_on_the_same_origin(wire, mirror):
    with Mirror() as elsewhere:
        mirror.pages["/v2/moved"] = RedirectResponse("/new", 301)
        mirror.pages["/v2/away"] = RedirectResponse(f"{elsewhere.origin}/file", 302)
        assert first_json(wire.call("api#moved"))["target"] == "/new"
        assert text(wire.call("api#away")) == f"HTTP 302 Found\nlocation: {elsewhere.origin}/file"
        assert elsewhere.requests == []
