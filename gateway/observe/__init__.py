"""What the agents and servers are doing: the call log, counters, status and traces."""
