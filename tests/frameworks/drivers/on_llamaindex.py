import os

from driving import QUESTION, serve
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai_like import OpenAILike

from mcpgw.llamaindex import tools


def model():
    return OpenAILike(
        model="gpt-4o",
        api_base=os.environ["OPENAI_BASE_URL"],
        is_chat_model=True,
        is_function_calling_model=True,
        context_window=1_000_000,
    )


async def llamaindex(*refs, **options):
    return str(await FunctionAgent(tools=tools(*refs, **options), llm=model()).run(QUESTION))


def predict_and_call(*refs):
    response = model().predict_and_call(tools(*refs), QUESTION, allow_parallel_tool_calls=True)
    return [
        {"text": each.content, "is_error": each.is_error, "blocks": [block.block_type for block in each.blocks]}
        for each in response.sources
    ]


def as_openai_tools(*refs):
    return [tool.metadata.to_openai_tool() for tool in tools(*refs)]


serve(globals())
