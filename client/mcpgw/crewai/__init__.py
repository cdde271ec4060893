"""CrewAI with its MCP tools from the gateway.

from mcpgw.crewai import Agent
Agent(role=…, goal=…, backstory=…, mcps=["time", "billing#list_invoices"])
"""

try:
    import crewai  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "crewai":
        raise
    raise ModuleNotFoundError("mcpgw.crewai needs CrewAI: pip install 'crewai[tools]>=1.15'", name="crewai") from None

from mcpgw.crewai.adapter import MCPServerAdapter, ToolCollection, tools
from mcpgw.crewai.agent import Agent
from mcpgw.crewai.crew_base import CrewBase
from mcpgw.crewai.tool import GatewayTool

__all__ = ["Agent", "CrewBase", "GatewayTool", "MCPServerAdapter", "ToolCollection", "tools"]
