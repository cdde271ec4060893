"""The scenarios that need input from the client. Each asks in the way of its era."""

import json
from typing import Any

from mcp import MCPError, types
from mcp.shared.message import ServerMessageMetadata
from offers import prompt, text, tool

STRING = {"type": "string"}
ROOTS = {"method": "roots/list", "params": {}}


class InputRequired(Exception):
    pass


def form(message, required=True, /, **fields):
    schema = {"type": "object", "properties": fields, "required": list(fields) if required else []}
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def sample(words, tokens=100):
    message = {"role": "user", "content": text(words)}
    return {"method": "sampling/createMessage", "params": {"messages": [message], "maxTokens": tokens}}


def capabilities(context):
    return context.session.client_capabilities.model_dump(exclude_none=True)


async def ask(context, *rounds, stateful=False):
    """The client's answers to every round of requests, by key."""
    if context.session.can_send_request:
        return {key: await send(context, request) for requests in rounds for key, request in requests.items()}
    answers = json.loads(context.params.get("requestState", "{}")) | (context.params.get("inputResponses") or {})
    if unanswered := next((requests for requests in rounds if requests.keys() - answers), None):
        raise InputRequired({"inputRequests": unanswered} | ({"requestState": json.dumps(answers)} if stateful else {}))
    return answers


async def send(context, request):
    related = ServerMessageMetadata(related_request_id=context.request_id)
    result_type = types.CreateMessageResult if request["method"].startswith("sampling") else types.ElicitResult
    answer = await context.session.send_request(types.Request[Any, str](**request), result_type, metadata=related)
    return answer.model_dump(mode="json", by_alias=True, exclude_none=True)


async def fill_in(context, request):
    answer = (await ask(context, {"form": request}))["form"]
    return f"action={answer['action']}, content={json.dumps(answer.get('content'))}"


NAME = form("What is your name?", name=STRING)
CONFIRM = form("Please confirm", ok={"type": "boolean"})


@tool
async def test_sampling(context, prompt):
    answers = await ask(context, {"reply": sample(prompt)})
    return [text(f"LLM response: {answers['reply']['content']['text']}")]


@tool
async def test_elicitation(context, message):
    fields = {
        "username": STRING | {"description": "User's response"},
        "email": STRING | {"description": "User's email address"},
    }
    return [text(f"User response: {await fill_in(context, form(message, **fields))}")]


@tool
async def test_elicitation_sep1034_defaults(context):
    fields = {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": True},
    }
    return [text(f"Elicitation completed: {await fill_in(context, form('Check these', False, **fields))}")]


@tool
async def test_elicitation_sep1330_enums(context):
    untitled = STRING | {"enum": ["option1", "option2", "option3"]}
    titled = [{"const": f"value{number}", "title": f"Choice {number}"} for number in (1, 2, 3)]
    fields = {
        "untitledSingle": untitled,
        "titledSingle": STRING | {"oneOf": titled},
        "legacyEnum": STRING | {"enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        "untitledMulti": {"type": "array", "items": untitled},
        "titledMulti": {"type": "array", "items": {"anyOf": titled}},
    }
    return [text(f"Elicitation completed: {await fill_in(context, form('Choose', False, **fields))}")]


@tool
async def test_missing_capability(context):
    if "sampling" not in capabilities(context):
        raise MCPError(-32021, "This tool needs sampling", {"requiredCapabilities": {"sampling": {}}})
    return [text("Sampling was declared.")]


@tool
async def test_streaming_elicitation(context):
    return [text(await fill_in(context, NAME))]


@tool
async def test_input_required_result_elicitation(context):
    answers = await ask(context, {"user_name": NAME})
    return [text(f"Hello, {answers['user_name']['content']['name']}!")]


@tool
async def test_input_required_result_sampling(context):
    answers = await ask(context, {"capital_question": sample("What is the capital of France?")})
    return [answers["capital_question"]["content"]]


@tool
async def test_input_required_result_list_roots(context):
    answers = await ask(context, {"client_roots": ROOTS})
    return [text(root["uri"]) for root in answers["client_roots"]["roots"]]


@tool
async def test_input_required_result_request_state(context):
    await ask(context, {"confirm": CONFIRM}, stateful=True)
    return [text("state-ok" if "requestState" in context.params else "The state was lost.")]


@tool
async def test_input_required_result_tampered_state(context):
    return await test_input_required_result_request_state(context)


@tool
async def test_input_required_result_multiple_inputs(context):
    requests = {"user_name": NAME, "greeting": sample("Generate a greeting", 50), "client_roots": ROOTS}
    return [text(json.dumps(await ask(context, requests, stateful=True)))]


@tool
async def test_input_required_result_multi_round(context):
    first = form("Step 1: What is your name?", name=STRING)
    second = form("Step 2: What is your favorite color?", color=STRING)
    return [text(json.dumps(await ask(context, {"step1": first}, {"step2": second}, stateful=True)))]


@tool
async def test_input_required_result_capabilities(context):
    possible = {"elicitation": NAME, "sampling": sample("Say anything")}
    requests = {key: request for key, request in possible.items() if key in capabilities(context)}
    return [text(json.dumps(await ask(context, requests)))]


@prompt
async def test_input_required_result_prompt(context):
    answers = await ask(context, {"user_context": form("What context should the prompt use?", context=STRING)})
    return [text(f"Context: {answers['user_context']['content']['context']}")]
