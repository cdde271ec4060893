"""Function calling for LiteLLM, which speaks OpenAI's formats to every provider."""

from mcpgw.openai import responses_tools, tools

__all__ = ["responses_tools", "tools"]
