"""A result as a model should read it. No block is left out: what a model cannot take is described."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Iterator
from typing import Any

from mcpgw.results import Media, Resource, Result, media_of

MODEL_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # others make providers refuse the request
_TEXT_ENDINGS = ("json", "xml", "yaml")


def as_parts(result: Result, media_types: Collection[str] = MODEL_IMAGE_TYPES) -> list[str | Media]:
    """Texts, and the media whose type is in `media_types`, in the server's order. Never empty."""
    parts = [part for block in result.content for part in _parts_of(block) if part]
    if result.structured is not None and not _repeats(result.structured, parts):
        parts.append(json.dumps(result.structured, ensure_ascii=False))
    if not parts:
        parts.append("The tool failed and gave no reason." if result.is_error else "The tool ran and returned nothing.")
    if result.notice:
        parts.insert(0, f"[{result.notice}]")
    return [part if isinstance(part, str) or part.mime_type in media_types else describe(part) for part in parts]


def as_text(result: Result) -> str:
    return "\n".join(map(str, as_parts(result, ())))


def describe(media: Media) -> str:
    if media.mime_type.startswith("text/") or media.mime_type.endswith(_TEXT_ENDINGS):
        with contextlib.suppress(ValueError):  # not base64
            return media.data.decode(errors="replace")
    return f"[{media.mime_type}, {size_of(media):,} bytes, cannot be shown here]"


def size_of(media: Media) -> int:
    return len(media.base64.rstrip("=")) * 3 // 4


def _parts_of(block: dict[str, Any]) -> Iterator[str | Media]:
    kind = block.get("type")
    if kind == "text":
        yield block.get("text", "")
    elif kind in ("image", "audio"):
        yield media_of(block)
    elif kind == "resource":
        resource = Resource.of(block.get("resource", {}))
        yield f"[resource {resource.uri}]"
        yield resource.media or resource.text or ""
    elif kind == "resource_link":
        about = ", ".join(str(block[key]) for key in ("name", "description", "mimeType") if block.get(key))
        yield f"[link to resource {block.get('uri')}: {about}]"
    else:
        yield json.dumps(block, ensure_ascii=False)


def _repeats(structured: Any, parts: list[str | Media]) -> bool:
    """Whether the texts already say it. SDKs send both, and wrap a value that is no object under one key."""
    texts = [part for part in parts if isinstance(part, str)]
    values = [_parsed(text) for text in texts]
    said = [*texts, *values, texts, values]
    is_wrapped = isinstance(structured, dict) and len(structured) == 1
    return bool(texts) and (structured in said or (is_wrapped and next(iter(structured.values())) in said))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
