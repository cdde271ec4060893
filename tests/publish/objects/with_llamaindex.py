from llama_index.core import Document, SummaryIndex
from llama_index.core.llms import ImageBlock, MockLLM, TextBlock
from llama_index.core.tools import FunctionTool, QueryEngineTool, RetrieverTool


def multiply(a: int, b: int = 2) -> dict:
    """Multiply two numbers."""
    return {"product": a * b}


def read(name: str, folder: str) -> str:
    return f"{folder}/{name}"


def search(words: str, **filters) -> dict:
    return {"words": words, **filters}


async def draw():
    """Draw a picture."""
    return [TextBlock(text="here"), ImageBlock(image=b"\x89PNG\r\n\x1a\n", image_mimetype="image/png")]


index = SummaryIndex.from_documents([Document(text="The office opens at nine.")])
tools = [
    FunctionTool.from_defaults(multiply),
    FunctionTool.from_defaults(read, partial_params={"folder": "docs"}),
    FunctionTool.from_defaults(search),
    FunctionTool.from_defaults(async_fn=draw),
    QueryEngineTool.from_defaults(index.as_query_engine(llm=MockLLM()), name="ask"),
    RetrieverTool.from_defaults(index.as_retriever(), name="retrieve"),
]
