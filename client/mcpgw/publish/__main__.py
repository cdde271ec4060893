from __future__ import annotations

import argparse
import io
import os
import sys
import threading
import traceback
from typing import BinaryIO

from mcpgw.errors import ConfigError
from mcpgw.publish.crew_tools import variables_behind
from mcpgw.publish.server import Server
from mcpgw.publish.targets import load

EXIT_SECONDS = 2


def claim_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep stdin and stdout for the protocol alone.

    The descriptors are swapped, not only `sys.stdout`, because C libraries and child processes use them too.
    """
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    return requests, replies


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m mcpgw.publish",
        description="Serve functions, CrewAI, LangChain and LlamaIndex tools, Crews and Flows as a stdio MCP server.",
    )
    parser.add_argument("targets", nargs="+", metavar="module:object", help="or path/to/file.py:object")
    targets = parser.parse_args().targets
    del sys.argv[1:]  # A module may parse them as its own.
    requests, replies = claim_streams()
    try:
        tools = load(targets)
    except ConfigError as error:
        print(f"mcpgw.publish: {error}", file=sys.stderr)
        return 2
    except SystemExit:
        traceback.print_exc()
        print('mcpgw.publish: the import exited. Put that code under `if __name__ == "__main__":`', file=sys.stderr)
        return 1
    except Exception as error:
        traceback.print_exc()
        print(f"mcpgw.publish: cannot load {' '.join(targets)}. {variables_behind(error)}".strip(), file=sys.stderr)
        return 1
    if requests.isatty():
        print(f"Serving {', '.join(tools)} on standard input and output. Ctrl-D stops.", file=sys.stderr)
    try:
        Server(tools, replies).serve(requests)
    except KeyboardInterrupt:
        return 130
    finally:
        # Python waits at exit for threads, and a tool's may never end.
        deadline = threading.Timer(EXIT_SECONDS, os._exit, [0])
        deadline.daemon = True
        deadline.start()
    return 0


if __name__ == "__main__":
    sys.exit(main())
