import threading

from crews import agent_with, crew_of

import mcpgw


def test_a_tool_that_takes_35_seconds_runs_once_and_succeeds(model):
    server = mcpgw.resolve("sdk")
    model.script([("sdk_hold", {"mark": "slow"})])
    crew = threading.Thread(target=crew_of(agent_with(["sdk#hold"])).kickoff)

    crew.start()
    server["journal"](after="slow held")
    crew.join(35)  # CrewAI's own client gives up after 30
    server["release"](mark="slow")
    crew.join()

    assert model.replies == ['{"mark": "slow"}']
    assert server["journal"]().structured["events"].count("slow held") == 1
