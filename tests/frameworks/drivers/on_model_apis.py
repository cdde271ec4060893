import litellm as litellm_sdk
from anthropic import Anthropic
from driving import QUESTION, cancel_once_held, serve
from openai import AsyncOpenAI, OpenAI

import mcpgw.anthropic
import mcpgw.litellm
import mcpgw.openai


def openai_chat(*refs, **options):
    messages = [{"role": "user", "content": QUESTION}]
    with OpenAI() as client, mcpgw.openai.tools(*refs, **options) as tools:
        while True:
            response = client.chat.completions.create(model="gpt-4o", messages=messages, tools=tools.schemas)
            if not (answers := tools.dispatch(response)):
                return response.choices[0].message.content
            messages += [response.choices[0].message, *answers]


async def openai_responses(*refs, **options):
    items = [{"role": "user", "content": QUESTION}]
    with mcpgw.openai.responses_tools(*refs, **options) as tools:
        async with AsyncOpenAI() as client:
            while True:
                response = await client.responses.create(model="gpt-4o", input=items, tools=tools.schemas)
                if not (answers := await tools.adispatch(response)):
                    return response.output_text
                items += [*response.output, *answers]


def anthropic(*refs, **options):
    messages = [{"role": "user", "content": QUESTION}]
    with Anthropic() as client, mcpgw.anthropic.tools(*refs, **options) as tools:
        while True:
            response = client.messages.create(model="claude", max_tokens=99, messages=messages, tools=tools.schemas)
            if not (answers := tools.dispatch(response)):
                return response.content[0].text
            messages += [{"role": "assistant", "content": response.content}, *answers]


def litellm(*refs, model="anthropic/claude-sonnet-4-5", **options):
    messages = [{"role": "user", "content": QUESTION}]
    with mcpgw.litellm.tools(*refs, **options) as tools:
        while True:
            response = litellm_sdk.completion(model=model, messages=messages, tools=tools.schemas)
            if not (answers := tools.dispatch(response)):
                return response.choices[0].message.content
            messages += [response.choices[0].message, *answers]


def dispatch_a_stream(*refs):
    with OpenAI() as client, mcpgw.openai.tools(*refs) as tools:
        messages = [{"role": "user", "content": QUESTION}]
        with client.chat.completions.create(model="gpt-4o", messages=messages, stream=True) as stream:
            return tools.dispatch(stream)


def cancel(*refs, mark):
    return cancel_once_held(openai_responses(*refs), mark)


serve(globals())
