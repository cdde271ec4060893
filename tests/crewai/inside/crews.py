import json
import os
import sys
import time
from pathlib import Path

from crewai import LLM, Crew, Task
from crewai.llms.base_llm import BaseLLM

from mcpgw.crewai import Agent

REMOTE = os.environ["REMOTE"]
ECHO = [("notes_echo", {})]


class PromptedModel(BaseLLM):
    """A model without function calling, which CrewAI drives by its prompt."""

    turns: list = []  # noqa: RUF012
    conversations: list = []  # noqa: RUF012
    sees: bool = False

    def call(self, messages, *_, **__):
        self.conversations.append(list(messages))
        if not self.turns:
            return "Final Answer: done"
        name, arguments = self.turns.pop(0)
        return f"Thought: on it\nAction: {name}\nAction Input: {json.dumps(arguments)}"

    def supports_function_calling(self):
        return False

    def supports_multimodal(self):
        return self.sees


def agent_with(mcps=None, kind=Agent, role="Worker", **fields):
    fields.setdefault("llm", LLM(model="openai/gpt-4o"))
    return kind(role=role, goal="Work", backstory="You work.", mcps=mcps, **fields)


def crew_of(agent, tasks=1, **task_fields):
    made = [Task(description=f"Job {n}", expected_output="Words", agent=agent, **task_fields) for n in range(tasks)]
    return Crew(agents=[agent], tasks=made)


def scripted(*names):
    return {"command": sys.executable, "args": ["-IS", str(Path(__file__).parents[2] / "servers/scripted.py"), *names]}


def names(tools):
    return [tool.name for tool in tools]


def echoes(model):
    """What the scripted servers answered, over all of the model's conversations."""
    messages = (message for request in model.requests for message in request["messages"] if message["role"] == "tool")
    texts = {message["tool_call_id"]: message["content"] for message in messages}.values()
    return [json.loads(text) for text in texts if text.startswith('{"tool"')]


def pid_of(tool):
    return json.loads(tool.run())["pid"]


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def ends(pid, seconds=20, meanwhile=lambda: None):
    deadline = time.monotonic() + seconds
    while is_running(pid) and time.monotonic() < deadline:
        meanwhile()
        time.sleep(0.02)
    return not is_running(pid)
