"""An agent that searches a local document through a published RAG tool: python ask.py "QUESTION"."""

import sys

from mcpgw.crewai import Agent

agent = Agent(
    role="Office assistant",
    goal="Answer from the handbook",
    backstory="You search the handbook, and say so if it has no answer.",
    mcps=["handbook#search"],
)
print(agent.kickoff(" ".join(sys.argv[1:]) or "How many vacation days do I have?").raw)
