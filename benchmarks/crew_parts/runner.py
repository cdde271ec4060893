"""In CrewAI's environment: read the name of a way, run the crew that way, and print the seconds that it took."""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

import crewai
import crewai_tools
from crewai.llms.base_llm import BaseLLM
from crewai.mcp import MCPServerStdio
from crewai.tools import tool
from mcp import StdioServerParameters

import mcpgw.crewai

SERVERS = sys.argv[1:]
TASKS = 3
COMMANDS = [{"command": sys.executable, "args": [str(Path(__file__).with_name("server.py")), name]} for name in SERVERS]


class ScriptedModel(BaseLLM):
    """Answers at once. In each task it calls every server in turn, then repeats what they said."""

    def call(self, messages, tools=None, *_, **__):
        said = [message["content"] for message in messages if message["role"] == "tool"]
        if len(said) == len(SERVERS):
            return "; ".join(said)
        name = next(each["function"]["name"] for each in tools if f"Ask {SERVERS[len(said)]}." in json.dumps(each))
        return [{"id": f"call_{len(said)}", "function": {"name": name, "arguments": '{"question": "why"}'}}]

    def supports_function_calling(self):
        return True


def function(name):
    def ask(question: str) -> str:
        return f"{name} heard {question}"

    ask.__doc__ = f"Ask {name}."
    return tool(f"ask_{name}")(ask)


def agent_for(way, stack):
    about = {"role": "Asker", "goal": "Ask", "backstory": "You ask.", "llm": ScriptedModel(model="scripted")}
    if way == "gateway":
        return stack.enter_context(mcpgw.crewai.Agent(**about, mcps=SERVERS))
    if way == "mcps":
        return crewai.Agent(**about, mcps=[MCPServerStdio(**each) for each in COMMANDS])
    if way == "adapter":
        adapter = crewai_tools.MCPServerAdapter([StdioServerParameters(**each) for each in COMMANDS])
        return crewai.Agent(**about, tools=stack.enter_context(adapter))
    return crewai.Agent(**about, tools=list(map(function, SERVERS)))


def timed(way):
    start = time.perf_counter()
    with contextlib.ExitStack() as stack:
        agent = agent_for(way, stack)
        tasks = [crewai.Task(description=f"Round {n}", expected_output="Answers", agent=agent) for n in range(TASKS)]
        output = crewai.Crew(agents=[agent], tasks=tasks).kickoff()
        seconds = time.perf_counter() - start
    expected = "; ".join(f"{name} heard why" for name in SERVERS)
    assert [each.raw for each in output.tasks_output] == [expected] * TASKS, output.tasks_output
    return seconds


results = os.fdopen(os.dup(1), "w")
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # CrewAI prints as it goes
for line in sys.stdin:
    print(timed(line.strip()), file=results, flush=True)
