"""What the fixture servers offer, as plain JSON. legacy.py and modern.py put it on their SDKs.

A handler gets a `call`, which hides the era: `params`, `state`, `seen()`, `progress()`, `log()`, `ask()`,
`changed()` and `updated()`. Tests pass a `mark` of their own, to find their traffic among that of others.
"""

import collections
import contextlib
import json
import os
import uuid

import anyio

PAGE = 4
TOOLS = {}
LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
REGION = {"type": "string", "x-mcp-header": "Region"}


class Refusal(Exception):
    """Becomes a JSON-RPC error."""

    def __init__(self, code, message, data=None):
        self.error = {"code": code, "message": message, "data": data}


class State:
    """One session's state. A modern server on streamable HTTP has no sessions, so there it is the process's."""

    def __init__(self, name):
        self.name = name
        self.id = uuid.uuid4().hex
        self.journal = []
        self.happened = collections.defaultdict(anyio.Event)
        self.tools = [tool_entry(name, run.__doc__) for name, run in TOOLS.items()]
        self.prompts = [{"name": "greet", "arguments": [{"name": "who", "required": True}]}, {"name": "ask"}]
        self.resources = [{"uri": f"{scheme}://docs/readme", "name": "readme"} for scheme in (name, "common")]
        self.resourceTemplates = [{"uriTemplate": f"{name}://notes/{{id}}", "name": "note"}]

    def note(self, event):
        self.journal.append(event)
        self.happened[event].set()


def tool_entry(name, description):
    return {"name": name, "description": description, "inputSchema": input_schema(name)}


def input_schema(tool_name):
    return {"type": "object", "properties": {"region": REGION} if tool_name == "echo" else {}}


def tool(run):
    TOOLS[run.__name__] = run
    return run


def answer(**values):
    return {"content": [{"type": "text", "text": json.dumps(values)}], "structuredContent": values}


@tool
async def echo(call, /, **arguments):
    """Report all that arrived, and which process and session got it."""
    where = {"server": call.state.name, "pid": os.getpid(), "session": call.state.id}
    return answer(arguments=arguments, meta=call.params.get("_meta", {}), **where, **call.seen())


@tool
async def reply(call, result):
    """Answer with exactly `result`."""
    return result


@tool
async def refuse(call, error):
    """Answer with the JSON-RPC `error`."""
    raise Refusal(**error)


@tool
async def big(call, size):
    """Answer with `size` characters."""
    return {"content": [{"type": "text", "text": "x" * size}]}


@tool
async def work(call, mark, steps=3, pause=0):
    """Report progress `steps` times, `pause` seconds apart."""
    for step in range(1, steps + 1):
        await call.progress(step, steps, mark)
        await anyio.sleep(pause)
    return answer(mark=mark)


@tool
async def log(call, mark):
    """Log `mark` at the levels debug, info and error."""
    for level in ("debug", "info", "error"):
        await call.log(level, mark)
    return answer(mark=mark)


@tool
async def hold(call, mark):
    """Note `MARK held` and wait for `release`. Note `MARK cancelled` or `MARK finished`."""
    call.state.note(f"{mark} held")
    try:
        await call.state.happened[f"{mark} released"].wait()
    except anyio.get_cancelled_exc_class():
        call.state.note(f"{mark} cancelled")
        raise
    call.state.note(f"{mark} finished")
    return answer(mark=mark)


@tool
async def release(call, mark):
    """Let `hold` finish."""
    call.state.note(f"{mark} released")
    return answer(mark=mark)


@tool
async def journal(call, after=None, about=""):
    """Give what was noted so far with `about` in it, once the event `after` has happened."""
    if after:
        await call.state.happened[after].wait()
    return answer(events=[event for event in call.state.journal if about in event])


@tool
async def ask(call, mark, rounds):
    """Note `MARK began`, then send the client each of `rounds`, an object of requests. Give back its answers."""
    if "requestState" not in call.params:
        call.state.note(f"{mark} began")
    return answer(answers=await call.ask(rounds))


@tool
async def add(call, kind, name):
    """Add to the list of `kind` (tools, prompts or resources), and announce it."""
    entries = {
        "tools": tool_entry(name, "Added later; it echoes."),
        "prompts": {"name": name},
        "resources": {"uri": f"{call.state.name}://added/{name}", "name": name},
    }
    getattr(call.state, kind).append(entries[kind])
    await call.changed(kind)
    return answer(name=name)


@tool
async def touch(call, uri):
    """Tell the subscribers of `uri` that it changed."""
    await call.updated(uri)
    return answer(uri=uri)


async def call_tool(call):
    name = call.params["name"]
    if all(name != each["name"] for each in call.state.tools):
        raise Refusal(-32602, f"Unknown tool: {name}")
    return await TOOLS.get(name, echo)(call, **call.params.get("arguments") or {})


async def list_page(call):
    key = LISTS[call.method]
    entries, end = getattr(call.state, key), int(call.params.get("cursor") or 0) + PAGE
    return {key: entries[end - PAGE : end], **({"nextCursor": str(end)} if end < len(entries) else {})}


async def get_prompt(call):
    arguments = call.params.get("arguments") or {}
    if call.params["name"] == "ask":
        text = json.dumps(await call.ask(json.loads(arguments["rounds"])))
    else:
        text = f"Hello, {arguments.get('who')}, from {call.state.name}"
    return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}


async def read_resource(call):
    uri = call.params["uri"]
    if uri.endswith("missing"):
        raise Refusal(call.RESOURCE_NOT_FOUND, "Resource not found", {"uri": uri})
    return {"contents": [{"uri": uri, "mimeType": "text/plain", "text": f"{uri} of {call.state.name}"}]}


async def complete(call):
    ref, typed = call.params["ref"], call.params["argument"]["value"]
    return {"completion": {"values": [f"{typed} for {ref.get('name') or ref['uri']}"], "hasMore": False}}


HANDLERS = {
    **dict.fromkeys(LISTS, list_page),
    "tools/call": call_tool,
    "prompts/get": get_prompt,
    "resources/read": read_resource,
    "completion/complete": complete,
}


def lifespan(state_class, name):
    return lambda _server: contextlib.nullcontext(state_class(name))
