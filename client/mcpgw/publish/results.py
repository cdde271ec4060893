"""From what a tool returns to an MCP result."""

from __future__ import annotations

import base64
import dataclasses
import datetime
import enum
import json
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from mcpgw.publish.published import is_a

IMAGE_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


@dataclasses.dataclass
class Content:
    """MCP content blocks, ready as they are."""

    blocks: list[dict[str, Any]]


def result_of(value: Any) -> dict[str, Any]:
    if isinstance(value, Content):
        return {"content": value.blocks}
    if isinstance(value, bytes):
        mime_type = next((kind for start, kind in IMAGE_SIGNATURES.items() if value.startswith(start)), None)
        return {"content": [media_block(base64.b64encode(value).decode(), mime_type)]}
    data = plain(value)
    if data is None:
        return {"content": []}
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return {"content": [{"type": "text", "text": text}], **({"structuredContent": data} if type(data) is dict else {})}


def blocks_of(value: Any) -> list[dict[str, Any]]:
    return list(result_of(value)["content"])


def failure(text: str) -> dict[str, Any]:
    return {**result_of(text), "isError": True}


def media_block(data: str, mime_type: str | None) -> dict[str, Any]:
    mime_type = mime_type or "application/octet-stream"
    if (kind := mime_type.partition("/")[0]) in ("image", "audio"):
        return {"type": kind, "data": data, "mimeType": mime_type}
    return {"type": "resource", "resource": {"uri": "mcpgw:result", "mimeType": mime_type, "blob": data}}


def plain(value: Any) -> Any:
    """`value` as JSON's types. What JSON has no form for becomes text, NaN included."""
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, (bytes, bytearray)):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(each) for key, each in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, (Sequence, Set, Iterator)):
        return [plain(each) for each in value]
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, type):
        return str(value)
    if is_a(value, "crewai", "CrewOutput"):
        return plain(value.pydantic or value.json_dict or value.raw)
    if is_a(value, "pydantic", "BaseModel"):
        return plain(value.model_dump())
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    # The str() of a large array or table leaves out its middle.
    if is_a(value, "pandas", "DataFrame"):
        return plain(value.to_dict("split"))
    if is_a(value, "pandas", "Series"):
        return plain(list(value.items()))
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)
