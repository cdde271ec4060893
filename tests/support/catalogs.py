"""Stand-in servers for a folder of real catalogs, each a JSON file of {server: [tool, …]}."""

import json
import re

from tests.support.project import scripted


def stand_ins(catalogs, folder):
    """The tools and the config table of each server, by a valid name. Their lists are written into `folder`."""
    lists, servers = {}, {}
    entries = (entry for path in sorted(catalogs.glob("*.json")) for entry in json.loads(path.read_bytes()).items())
    for number, (title, tools) in enumerate(entries):
        name = re.sub(r"[^A-Za-z0-9]+", "-", title).strip("-") or "server"
        name = f"{name}-{number}" if name in servers else name
        (folder / f"{number}.json").write_text(json.dumps(tools))
        lists[name], servers[name] = tools, scripted("--tools", f"{number}.json")
    if not lists:
        raise SystemExit(f"{catalogs} holds no JSON file of tools")
    return lists, servers
