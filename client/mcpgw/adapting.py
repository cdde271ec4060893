"""What the adapters for frameworks and model APIs share."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from mcpgw.parameters import Parameters
from mcpgw.render import as_parts, as_text
from mcpgw.results import Media, Result
from mcpgw.tool import Tool
from mcpgw.toolset import Refs, ToolSet, resolve


class Reply(NamedTuple):
    """A result for a model. `parts` is one text, or texts and images in turn."""

    parts: list[str | Media]
    result: Result

    @classmethod
    def of(cls, result: Result, images: bool = False) -> Reply:
        if result.is_error or not images:
            return cls([as_text(result)], result)
        parts: list[str | Media] = []
        texts = []
        for part in as_parts(result):
            # An image gets a caption, as some model clients drop images silently.
            texts.append(part if isinstance(part, str) else f"[{part.mime_type}]")
            if isinstance(part, Media):
                parts += ["\n".join(texts), part]
                texts = []
        return cls([*parts, "\n".join(texts)] if texts else parts, result)

    @property
    def has_images(self) -> bool:
        return len(self.parts) > 1

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def marked_text(self) -> str:
        """For formats that have no flag for a failure."""
        return f"Error: {self.text}" if self.result.is_error else self.text


class ModelTool:
    """A tool as a model sees it. Whatever the model gives as arguments, a call ends in a reply."""

    def __init__(self, tool: Tool, images: bool) -> None:
        self.tool = tool
        self.name = tool.name
        self._images = images
        self._parameters = Parameters(tool.input_schema)
        self.schema = self._parameters.schema
        self.description = "\n\n".join(filter(None, [tool.description, self._parameters.note]))

    def call(self, given: Any) -> Reply:
        arguments = self._read(given)
        result = arguments if isinstance(arguments, Result) else self.tool.call_for_model(arguments)
        return Reply.of(result, self._images)

    async def acall(self, given: Any) -> Reply:
        arguments = self._read(given)
        result = arguments if isinstance(arguments, Result) else await self.tool.acall_for_model(arguments)
        return Reply.of(result, self._images)

    def _read(self, given: Any) -> dict[str, Any] | Result:
        try:
            arguments = json.loads(given.strip() or "{}") if isinstance(given, str) else given
            json.dumps(arguments, allow_nan=False)  # Python reads NaN and 1e999, which JSON cannot carry.
        except (ValueError, TypeError, RecursionError) as error:
            return Result.failed(f"The tool was not called: its arguments are not valid JSON ({error}).")
        if arguments is not None and not isinstance(arguments, dict):
            return Result.failed("The tool was not called: its arguments must be a JSON object.")
        return self._parameters.restore(arguments or {})


def tool_set(refs: tuple[Refs | ToolSet, ...], options: dict[str, Any]) -> ToolSet:
    """The tools for an adapter's arguments: refs, lists of refs, or one set that the caller resolved."""
    if len(refs) == 1 and isinstance(refs[0], ToolSet) and not options:
        tools = refs[0]
    else:
        flat: list[Any] = [ref for each in refs for ref in (each if isinstance(each, (list, tuple, set)) else [each])]
        if any(isinstance(ref, (ToolSet, Tool)) for ref in flat):
            raise TypeError("Give refs, or one ToolSet and no options. `ToolSet.filter` picks some of its tools.")
        tools = resolve(None if options.get("profile") and not refs else flat, **options)
    # A model calls by name, so of two tools with one name it gets the first. Resolving has reported the clash.
    first = {tool.name: tool for tool in reversed(list(tools))}
    return tools.filter(where=lambda tool: first[tool.name] is tool)


def model_tools(refs: tuple[Refs | ToolSet, ...], images: bool, options: dict[str, Any]) -> list[ModelTool]:
    return [ModelTool(tool, images) for tool in tool_set(refs, options)]
