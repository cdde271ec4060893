"""Images for a model that can see them.

CrewAI turns every tool result into a string. So the string names each image, and a hook adds the images themselves to
the conversation just before the model's next turn.
"""

from __future__ import annotations

import re
import uuid
import weakref
from typing import Any

from crewai.hooks import register_before_llm_call_hook

from mcpgw.render import as_parts, size_of
from mcpgw.results import Media, Result

_LABEL = re.compile(r"\[image ([0-9a-f]{8}): ")
_waiting: weakref.WeakValueDictionary[str, Media] = weakref.WeakValueDictionary()


class Observation(str):
    """The text that an agent reads. Code finds every block, and the structured content, in `result`."""

    result: Result
    images: list[Media]  # keeps them in `_waiting`


def observation_of(result: Result) -> Observation:
    parts = as_parts(result)
    text = Observation("\n".join(part if isinstance(part, str) else _labelled(part) for part in parts))
    text.result, text.images = result, [part for part in parts if isinstance(part, Media)]
    return text


def _labelled(image: Media) -> str:
    _waiting[label := uuid.uuid4().hex[:8]] = image
    return f"[image {label}: {image.mime_type}, {size_of(image):,} bytes]"


def show_images(context: Any) -> None:
    if not _waiting or context.executor is None:
        return
    texts = (message.get("content") for message in context.messages)
    labels = [label for text in texts if isinstance(text, str) for label in _LABEL.findall(text)]
    images = {label: image for label in labels if (image := _waiting.pop(label, None))}
    # Bedrock takes images as raw bytes, which CrewAI can neither trace nor checkpoint.
    if images and context.llm.supports_multimodal() and _dialect(context.llm) != "bedrock":
        blocks = [block for label, image in images.items() for block in _blocks(f"Image {label}:", image, context.llm)]
        context.messages.append({"role": "user", "content": blocks})


def _dialect(llm: Any) -> str | None:
    if getattr(llm, "is_litellm", False):
        return None
    return "responses" if getattr(llm, "api", None) == "responses" else getattr(llm, "provider", None)


def _blocks(caption: str, image: Media, llm: Any) -> list[dict[str, Any]]:
    if _dialect(llm) in ("gemini", "google"):
        return [{"text": caption}, {"inlineData": {"mimeType": image.mime_type, "data": image.base64}}]
    if _dialect(llm) == "responses":
        return [{"type": "input_text", "text": caption}, {"type": "input_image", "image_url": image.data_url}]
    return [{"type": "text", "text": caption}, {"type": "image_url", "image_url": {"url": image.data_url}}]


register_before_llm_call_hook(show_images)
