"""The `mcpgw` command. It stands alone because a user's own `gateway.py` may shadow the packages it starts."""

import os
import sys


def main() -> None:
    if os.environ.get("PYTHONPATH") and not sys.flags.ignore_environment:
        os.execv(sys.executable, [sys.executable, "-E", "-P", __file__, *sys.argv[1:]])
    from gateway.cli.root import mcpgw

    mcpgw(prog_name="mcpgw")


if __name__ == "__main__":
    main()
