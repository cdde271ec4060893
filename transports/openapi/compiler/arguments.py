"""One operation's parameters and body, as the arguments of a tool."""

import re
from typing import Any, get_args

from transports.openapi.compiler.inputs import Inputs, types_of
from transports.openapi.compiler.references import References
from transports.openapi.compiler.syntax import Invalid, listed, table, words
from transports.openapi.model import Body, BodyKind, Job, Json, Parameter, essence, is_json, is_text

_LONGEST_NAME = 56  # models' APIs refuse a tool with an argument of over 64 characters, or with unusual ones
_DELIMITED = ("spaceDelimited", "pipeDelimited", "tabDelimited")
# The first is the default.
_STYLES = {
    "path": ("simple", "label", "matrix", *_DELIMITED),
    "query": ("form", "deepObject", *_DELIMITED),
    "body": ("form", "deepObject", *_DELIMITED),
    "header": ("simple", *_DELIMITED),
    "cookie": ("form",),
}
# These say who asks, where the request goes or where it ends.
_RESERVED_HEADER = re.compile(
    r"accept|accept-encoding|authorization|connection|content-length|content-type|cookie|expect|forwarded|host|te"
    r"|transfer-encoding|upgrade|proxy-.*|x-forwarded-.*|x-(original|rewrite)-ur[il]|x-(http-)?method(-override)?"
)
_UNESCAPED = ("allowReserved", "x-multi-segment", "x-ms-skip-url-encoding")
_NAMES_A_PATH = re.compile(r"(?<![a-z])path|[a-z]Path|^Path")
_FILE = {
    "type": "object",
    "properties": {
        "text": {"type": "string", "description": "The file's content, if that is text."},
        "base64": {"type": "string", "description": "Any other content, in base64."},
        "filename": {"type": "string"},
        "content_type": {"type": "string"},
    },
    "additionalProperties": False,
}


class Arguments:
    def __init__(self, references: References, inputs: Inputs, job: Job) -> None:
        self.parameters: dict[str, Parameter] = {}
        self.body: Body | None = None
        self.required: list[str] = []
        self._properties: Json = {}
        self._references = references
        self._inputs = inputs
        self._job = job

    def schema(self) -> Json:
        required = {"required": self.required} if self.required else {}
        whole = {"type": "object", "properties": self._properties, **required, "additionalProperties": False}
        return self._inputs.standalone(whole)

    def add_parameter(self, written: Json) -> None:
        name, location = str(written.get("name") or ""), written["in"]
        if not name:
            raise Invalid("one of its parameters has no name")
        if location not in ("path", "query", "header", "cookie"):
            raise Invalid(f"its parameter `{name}` is not in the path, the query, a header or a cookie")
        if self._is_reserved(name, location):
            return
        media_type, media = next(iter(table(written.get("content")).items()), (None, written))
        schema = table(media).get("schema")
        is_required = location == "path" or written.get("required") is True
        argument = self._add(name, location, _described(self._inputs.convert(schema), written), is_required)
        self.parameters[argument] = self._parameter(name, location, written, schema, media_type)

    def add_body(self, written: Json) -> None:
        content = table(written.get("content"))
        if not content:
            return
        is_required = written.get("required") is True
        kind, media_type, media = self._chosen(content)
        schema = self._references.merged(media.get("schema"))
        fields = self._fields(schema, table(media.get("encoding")), kind) if kind in ("form", "multipart") else {}
        if kind in ("text", "file") or not _is_flat(schema):
            whole = _described(self._whole(media.get("schema"), kind, media_type, fields), written)
            self.body = Body(kind, media_type, is_required, self._add("body", "body", whole, is_required), {}, fields)
            return
        needed = self._inputs.required(schema) if is_required else []
        names = {
            self._add(name, "body", self._field_schema(each, fields.get(name)), name in needed): name
            for name, each in self._inputs.writable(schema).items()
        }
        self.body = Body(kind, media_type, is_required, None, names, fields)

    def _is_reserved(self, name: str, location: str) -> bool:
        if location == "header":
            return name.lower() in self._job.headers or _RESERVED_HEADER.fullmatch(name.lower()) is not None
        return location == "query" and name in self._job.query

    def _add(self, name: str, location: str, schema: Json, is_required: bool) -> str:
        argument = re.sub(r"[^A-Za-z0-9_.-]+", "_", name.strip("$@[]"))[:_LONGEST_NAME] or location
        if argument in self._properties:
            argument += f"_{location}"
        while argument in self._properties:
            argument += "_"
        self._properties[argument] = schema
        if is_required:
            self.required.append(argument)
        return argument

    def _parameter(self, name: str, location: str, written: Json, schema: Any, media_type: str | None) -> Parameter:
        style = written.get("style") or _STYLES[location][0]
        if style not in _STYLES[location]:
            raise Invalid(f"`{name}` has the style `{style}`, which OpenAPI does not define for a {location}")
        merged = self._references.merged(schema)
        kinds = types_of(merged)
        return Parameter(
            name,
            location,
            style,
            explode=written.get("explode", style == "form") is True,
            allows_reserved=any(written.get(key) is True for key in _UNESCAPED),
            takes_slashes=location == "path" and (name in self._job.slashes or _takes_slashes(merged | written)),
            is_scalar=bool(kinds) and "array" not in kinds and "object" not in kinds,
            media_type=media_type,
        )

    def _chosen(self, content: Json) -> tuple[BodyKind, str, Json]:
        """Of the media types that the operation takes, the one that a model writes best."""
        offers = []
        for media_type, written in content.items():
            media = table(written)
            if offer := _offer(media_type, self._references.merged(media.get("schema"))):
                offers.append((*offer, media))
        if not offers:
            raise Invalid(f"its body is {' or '.join(content)}, which cannot be written")
        if any(kind == "multipart" and self._has_file(media) for kind, _, media in offers):
            offers = [offer for offer in offers if offer[0] == "multipart"]
        return min(offers, key=lambda offer: (get_args(BodyKind).index(offer[0]), offer[1] != "application/json"))

    def _has_file(self, media: Json) -> bool:
        return any(
            map(self._holds_files, table(self._references.merged(media.get("schema")).get("properties")).values())
        )

    def _holds_files(self, written: Any) -> bool:
        schema = self._references.merged(written)
        return _is_binary(schema) or _is_binary(self._references.merged(schema.get("items")))

    def _fields(self, schema: Json, encodings: Json, kind: BodyKind) -> dict[str, Parameter]:
        fields = {}
        for name, each in self._inputs.writable(schema).items():
            encoding = table(encodings.get(name))
            media_type = words(encoding.get("contentType")).partition(",")[0]
            if kind == "multipart" and self._holds_files(each):
                fields[name] = Parameter(name, "body", is_file=True, media_type=media_type or None)
            elif encoding.keys() & {"style", "explode", "allowReserved"}:
                fields[name] = self._parameter(name, "body", encoding, each, None)
            else:
                fields[name] = Parameter(name, "body", media_type=media_type)
        return fields

    def _field_schema(self, written: Any, field: Parameter | None) -> Json:
        if field is None or not field.is_file:
            return self._inputs.convert(written)
        schema = self._references.merged(written)
        return _described(_FILE if _is_binary(schema) else {"type": "array", "items": _FILE}, schema)

    def _whole(self, written: Any, kind: BodyKind, media_type: str, fields: dict[str, Parameter]) -> Json:
        if kind == "file":
            return _FILE
        if kind == "text":
            return {"type": "string", "contentMediaType": media_type}
        if not any(field.is_file for field in fields.values()):
            return self._inputs.convert(written)
        properties = self._inputs.writable(self._references.merged(written)).items()
        converted = {name: self._field_schema(each, fields[name]) for name, each in properties}
        return {"type": "object", "properties": converted}


def _offer(media_type: str, schema: Json) -> tuple[BodyKind, str] | None:
    name = essence(media_type)
    if name == "multipart/form-data":
        return "multipart", name
    if name.startswith("multipart/"):
        return None
    if _is_binary(schema) and not is_text(name):
        return "file", "application/octet-stream" if "*" in name else media_type
    if name == "application/x-www-form-urlencoded":
        return "form", media_type
    if "*" in name and (is_json(name) or name in ("*/*", "application/*")):
        return "json", "application/json"
    if is_json(name):
        return "json", media_type
    if is_text(name):
        return "text", "text/plain" if "*" in name else media_type
    return "file", "application/octet-stream" if "*" in name else media_type


def _is_binary(schema: Json) -> bool:
    is_raw = "contentMediaType" in schema and "contentEncoding" not in schema
    return schema.get("format") == "binary" or schema.get("type") == "file" or is_raw


def _takes_slashes(parameter: Json) -> bool:
    """Whether anything in the document says so."""
    is_path = parameter.get("format") == "path" or _NAMES_A_PATH.search(str(parameter.get("name"))) is not None
    is_encoded = re.search(r"url[- ]?encode", words(parameter.get("description")), re.IGNORECASE) is not None
    return is_path or is_encoded or "/" in words(parameter.get("example"))


def _is_flat(schema: Json) -> bool:
    """Whether its properties say all that a body may hold."""
    if schema.keys() & {"oneOf", "anyOf", "allOf", "patternProperties"} or set(types_of(schema)) - {"object", "null"}:
        return False
    properties = table(schema.get("properties"))
    if schema.get("additionalProperties", not properties) is not False:
        return False
    return all(name in properties for name in listed(schema.get("required")) if isinstance(name, str))


def _described(schema: Json, owner: Json) -> Json:
    description = words(owner.get("description"))
    return schema | {"description": description} if description else schema
