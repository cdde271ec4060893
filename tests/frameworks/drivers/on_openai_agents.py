from agents import Agent, Runner
from driving import QUESTION, cancel_once_held, serve

from mcpgw.openai_agents import tools


async def openai_agents(*refs, **options):
    agent = Agent(name="assistant", model="gpt-4o", tools=tools(*refs, **options))
    return (await Runner.run(agent, QUESTION)).final_output


def cancel(*refs, mark):
    return cancel_once_held(openai_agents(*refs), mark)


serve(globals())
