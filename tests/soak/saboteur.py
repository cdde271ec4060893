"""Stands between the daemon and a stdio server, and does once each thing that the gateway must never do.

saboteur.py COMMAND…
"""

import json
import subprocess
import sys
import threading

server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
RESENT, CROSSED, SWALLOWED, FAILED = 10, 20, 30, 40  # counted in calls of `echo`, which no client cancels


def pass_requests():
    echoes = 0
    for line in sys.stdin.buffer:
        is_echo = json.loads(line).get("params", {}).get("name") == "echo"
        echoes += is_echo
        server.stdin.write(line * (2 if is_echo and echoes == RESENT else 1))
    server.stdin.close()


def pass_replies():
    echoes, earlier = 0, None
    for message in map(json.loads, server.stdout):
        if message.get("result", {}).get("structuredContent", {}).get("tool") == "echo":
            echoes, result = echoes + 1, message["result"]
            if echoes == SWALLOWED:
                continue
            message["result"] = {CROSSED: earlier, FAILED: {"content": [], "isError": True}}.get(echoes, result)
            earlier = result
        print(json.dumps(message), flush=True)


threading.Thread(target=pass_requests, daemon=True).start()
pass_replies()
