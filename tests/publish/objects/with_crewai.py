import os

from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, router, start
from crewai.project import CrewBase, agent, crew, task
from crewai.tools import BaseTool, EnvVar, tool
from crewai_tools import DirectoryReadTool, FileReadTool, SerperDevTool
from pydantic import BaseModel


@tool("Multiply Numbers")
def multiply(a: int, b: int = 2) -> int:
    """Multiply two numbers."""
    return a * b


@tool
async def later(text: str) -> dict:
    """Answer from a coroutine."""
    return {"text": text}


class Weather(BaseTool):
    name: str = "weather"
    description: str = "Tell the weather."
    api_key: str | None = None
    env_vars: list[EnvVar] = [  # noqa: RUF012
        EnvVar(name="WEATHER_API_KEY", description="The key."),
        EnvVar(name="WEATHER_UNITS", description="The units.", required=False),
    ]

    def _run(self, city: str) -> str:
        return f"Sunny in {city}" if self.api_key else "Error 401"


class Eager(Weather):
    def __init__(self):
        raise ValueError("cannot sign in")


def writer():
    return Agent(role="Writer for {audience}", goal="Write", backstory="Brief.", llm="gpt-4o")


def writing(author):
    return Task(description='Write about {topic}, as {"a": 1}.', expected_output="A line.", agent=author)


author = writer()
write = Crew(agents=[author], tasks=[writing(author)], verbose=True)


@CrewBase
class Editors:
    """Edit a text."""

    @agent
    def editor(self):
        return writer()

    @task
    def edit(self):
        return writing(self.editor())

    @crew
    def crew(self):
        return Crew(agents=self.agents, tasks=self.tasks)


class Ticket(BaseModel):
    amount: int = 0
    seen: list[int] = []
    key: str = "a secret default"


class Triage(Flow[Ticket]):
    """Decide on a refund."""

    @start()
    def note(self):
        self.state.seen.append(self.state.amount)

    @router(note)
    def decide(self):
        return "large" if self.state.amount > 100 else "small"

    @listen("large")
    async def escalate(self):
        return f"escalated {self.state.seen}"

    @listen("small")
    def refund(self):
        return f"refunded {self.state.seen}"


class Loose(Flow):
    @start()
    def greet(self):
        self.state["greeting"] = f"Hello, {self.state.get('who')}"


tools = [
    multiply,
    later,
    Weather,
    {"keyed": Weather(api_key="given in code"), "triage_instance": Triage(), "write": write},
    FileReadTool(),
    DirectoryReadTool(directory="public"),
    SerperDevTool(base_url=os.environ["OPENAI_BASE_URL"]),
    Editors,
    Triage,
    Loose,
]
