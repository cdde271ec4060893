from driving import QUESTION, cancel_once_held, serve
from pydantic_ai import Agent

from mcpgw.pydantic_ai import tools


async def pydantic_ai(*refs, **options):
    return (await Agent("openai-chat:gpt-4o", tools=tools(*refs, **options)).run(QUESTION)).output


def cancel(*refs, mark):
    return cancel_once_held(pydantic_ai(*refs), mark)


serve(globals())
