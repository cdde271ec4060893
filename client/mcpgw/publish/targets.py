"""From `module:object` to tools."""

from __future__ import annotations

import difflib
import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from mcpgw.errors import ConfigError
from mcpgw.publish import crew_tools, crews, frameworks
from mcpgw.publish.functions import from_function
from mcpgw.publish.published import Published, is_a, tool_name

KINDS = "a function, a CrewAI, LangChain or LlamaIndex tool, a Crew, a Flow, or a list or dict of these"


def load(targets: list[str]) -> dict[str, Published]:
    tools: dict[str, Published] = {}
    for target in targets:
        for tool in convert(*find(target)):
            if tool.name in tools:
                raise ConfigError(
                    f"two tools are named {tool.name!r}. Publish a dict to name them: {{'one': first, 'other': second}}"
                )
            tools[tool.name] = tool
    if not tools:
        raise ConfigError(f"{' '.join(targets)} holds no tools")
    return tools


def find(target: str) -> tuple[Any, str]:
    """The object that `target` names, and its own name."""
    source, _, path = target.rpartition(":")
    is_file = source.lower().endswith(".py")
    if not source or not path or (source.startswith(".") and not is_file):
        raise ConfigError(f"{target!r} is not module:object. For `tools` in my_tools.py, write my_tools:tools")
    found: Any = import_file(Path(source)) if is_file else import_module(source)
    for name in path.split("."):
        if not hasattr(found, name):
            close = difflib.get_close_matches(name, dir(found), n=1)
            raise ConfigError(f"{source} has no {path!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
        found = getattr(found, name)
    return found, name


def import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise ConfigError(
            f"no module {name!r} in {os.getcwd()} or in the environment of {sys.executable}. "
            "Set `cwd` or `command` in the server's table, or give a path: folder/file.py:object"
        ) from None


def import_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve()
    if not path.is_file():
        raise ConfigError(f"no file {path}")
    if getattr(sys.modules.get(path.stem), "__file__", None) == str(path):
        return sys.modules[path.stem]
    sys.path.insert(0, str(path.parent))
    name = f"{path.stem}_{len(sys.modules)}" if path.stem in sys.modules else path.stem
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def convert(thing: Any, name: str) -> Iterator[Published]:
    """`name` is for objects that have none of their own."""
    if isinstance(thing, (list, tuple)):
        for each in thing:
            yield from convert(each, name)
    elif isinstance(thing, Mapping):
        for key, each in thing.items():
            yield from (replace(tool, name=tool_name(str(key))) for tool in convert(each, str(key)))
    else:
        tool = convert_one(thing, name)
        yield replace(tool, name=tool_name(tool.name or name))


def convert_one(thing: Any, name: str) -> Published:
    if is_a(thing, "crewai", "Flow"):
        return crews.from_flow(thing)
    if getattr(thing, "is_crew_class", False) or (is_a(thing, "crewai", "Crew") and not inspect.isclass(thing)):
        return crews.from_crew(thing)
    for package, from_tool in (
        ("crewai", crew_tools.from_crewai),
        ("langchain_core", frameworks.from_langchain),
        ("llama_index", frameworks.from_llamaindex),
    ):
        if is_a(thing, package, "BaseTool"):
            return from_tool(thing() if inspect.isclass(thing) else thing)
    if callable(thing) and not inspect.isclass(thing):
        return from_function(thing, name)
    what = f"the class {thing.__name__}" if inspect.isclass(thing) else f"an object of type {type(thing).__name__}"
    raise ConfigError(f"{name} holds {what}, which cannot be published. Give {KINDS}")
