from driving import QUESTION, cancel_once_held, serve
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from mcpgw.langchain import tools


def langchain(*refs, responses_api=False, **options):
    agent = create_agent(ChatOpenAI(model="gpt-4o", use_responses_api=responses_api), tools(*refs, **options))
    return agent.invoke({"messages": [QUESTION]})["messages"][-1].text


async def langgraph(*refs, **options):
    offered = tools(*refs, **options)
    model = ChatOpenAI(model="gpt-4o").bind_tools(offered)

    async def think(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode(offered))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    thread = {"configurable": {"thread_id": "1"}}
    state = await graph.compile(checkpointer=InMemorySaver()).ainvoke({"messages": [QUESTION]}, thread)
    return state["messages"][-1].text


def message(ref, **arguments):
    (tool,) = tools(ref)
    answer = tool.invoke({"type": "tool_call", "id": "1", "name": tool.name, "args": arguments})
    return {"status": answer.status, "artifact": answer.artifact, "metadata": tool.metadata}


def cancel(*refs, mark):
    return cancel_once_held(langgraph(*refs), mark)


serve(globals())
