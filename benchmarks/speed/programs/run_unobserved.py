"""The `mcpgw` command with no call log and no metrics, to measure what they cost. The product has no such switch."""

from gateway.cli.root import mcpgw
from gateway.observe.service import Observability


async def nothing(_self):
    pass


Observability.start = Observability.close = nothing
mcpgw(prog_name="mcpgw")
