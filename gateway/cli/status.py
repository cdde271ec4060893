"""`mcpgw status`."""

import click

from gateway.cli.context import Context, json_option, pass_context
from gateway.cli.output import note, print_json, print_table


@click.command("status")
@json_option
@pass_context
def status_command(context: Context, as_json: bool) -> None:
    """Show the daemon and each of its servers."""
    with context.daemon(start=False) as link:
        status = link.request("mcpgw/status")
    if as_json:
        print_json(status)
        return
    note(f"mcpgw {status['version']}, pid {status['pid']}, serves {status['config']} on {status['socket']}")
    columns = ("name", "state", "transport", "revision", "tools", "reason")
    print_table(columns, ([server[column] or "" for column in columns] for server in status["servers"]))
