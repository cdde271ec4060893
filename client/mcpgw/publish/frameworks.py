"""LangChain's and LlamaIndex's tools, called the way that their own agents call them."""

from __future__ import annotations

import uuid
from typing import Any

from mcpgw.errors import ConfigError
from mcpgw.publish.published import Published, Refused, check, is_a
from mcpgw.publish.results import Content, blocks_of, media_block


def from_langchain(tool: Any) -> Published:
    from langchain_core.utils.function_calling import convert_to_openai_function

    async def run(arguments: dict[str, Any]) -> Any:
        message = await tool.ainvoke(
            {"type": "tool_call", "id": uuid.uuid4().hex, "name": tool.name, "args": arguments}
        )
        if not is_a(message, "langchain_core", "ToolMessage"):
            return message
        if message.status == "error":
            raise Refused(str(message.text))
        return Content([block for each in message.content_blocks for block in langchain_blocks(each)])

    return Published(tool.name, tool.description, convert_to_openai_function(tool)["parameters"], run)


def langchain_blocks(block: dict[str, Any]) -> list[dict[str, Any]]:
    if "base64" in block:
        return [media_block(block["base64"], block.get("mime_type"))]
    return blocks_of(block["text"] if block["type"] == "text" else block)


def from_llamaindex(tool: Any) -> Published:
    from llama_index.core.tools.types import adapt_to_async_tool

    async def run(arguments: dict[str, Any]) -> Any:
        # LlamaIndex checks nothing: an int could arrive as text, and a caller could undo `partial_params`.
        check({**schema, "additionalProperties": not getattr(tool, "partial_params", None)}, arguments)
        output = await adapt_to_async_tool(tool).acall(**arguments)
        if output.is_error:
            raise Refused(output.content)
        raw = output.raw_output
        is_data = raw is None or isinstance(raw, (dict, list, bytes)) or is_a(raw, "pydantic", "BaseModel")
        if is_data and output.content == str(raw):  # LlamaIndex would show the model a Python repr.
            return raw
        return Content([block for each in output.blocks for block in llamaindex_blocks(each)])

    metadata = tool.metadata
    schema = metadata.get_parameters_dict()
    if getattr(tool, "requires_context", False):
        raise ConfigError(f"{metadata.name} takes a workflow Context, which exists only inside a LlamaIndex agent")
    return Published(metadata.name or "", metadata.description, schema, run)


def llamaindex_blocks(block: Any) -> list[dict[str, Any]]:
    if block.block_type == "image":
        return [media_block(block.resolve_image(as_base64=True).read().decode(), block.image_mimetype)]
    return blocks_of(block.text if block.block_type == "text" else block)
