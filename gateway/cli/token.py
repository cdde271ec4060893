"""`mcpgw token`: the bearer tokens of the HTTP listener."""

import contextlib
from pathlib import Path

import click

from gateway.cli.context import Context, json_option, pass_context
from gateway.cli.output import note, print_json, print_table, say
from mcpgw.errors import ConfigError, NoDaemonError
from mcpgw.locations import Location, state_home
from registry.secrets.tokens import TokenFile, TokenStore
from registry.tools import refs


@click.group("token")
def token_command() -> None:
    """Manage the bearer tokens of HTTP clients."""


@token_command.command()
@click.argument("name")
@click.option("--profile", metavar="NAME", help="Limit the token to this profile. Without it, it sees every tool.")
@click.option(
    "--cwd",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help='Its folder, for servers with cwd = "client" or `projects`. Without it, it gets an empty one.',
)
@pass_context
def create(context: Context, name: str, profile: str | None, cwd: Path | None) -> None:
    """Make a token and print it. It is shown this once; give each agent its own."""
    from registry.config import loader

    if not refs.SERVER_NAME.fullmatch(name):
        raise click.BadParameter("use only letters, digits, _ and -, and start with a letter or a digit.")
    path = context.location.config
    settings = loader.load(path).settings
    if profile is not None and profile not in settings.profiles:
        hint = refs.did_you_mean(refs.suggestions(profile, settings.profiles)) or " Add a [profiles.NAME] table."
        raise ConfigError(f"{path}: there is no profile `{profile}`.{hint}")
    if cwd:
        _check_folder(cwd, context.location)
    say(_store(context.location).create(name, profile, str(cwd) if cwd else None))
    if settings.http is None:
        note(f"No port is open for it yet: add an [http] table to {path}.")


@token_command.command("list")
@json_option
@pass_context
def list_tokens(context: Context, as_json: bool) -> None:
    """Show each token's name, profile and folder."""
    tokens = _store(context.location).read()
    if as_json:
        print_json([{key: getattr(each, key) for key in ("name", "profile", "created", "cwd")} for each in tokens])
    elif tokens:
        rows = [(each.name, each.profile or "*", each.created, each.cwd or "") for each in tokens]
        print_table(["name", "profile", "created", "folder"], rows)
    else:
        note("No tokens. Make one with `mcpgw token create NAME`.")


@token_command.command()
@click.argument("name")
@pass_context
def revoke(context: Context, name: str) -> None:
    """End a token at once, with its sessions, streams and calls."""
    from gateway.servers.context import kept_folder

    token = _store(context.location).revoke(name)
    if link := context.running_daemon():
        # The daemon rereads the tokens before the config, so a broken config does not keep a token alive.
        with link, contextlib.suppress(ConfigError, NoDaemonError):
            link.request("mcpgw/reload")
    note(f"Revoked {name}.")
    if folder := kept_folder(context.location, token):
        note(f"Its files are kept in {folder}. Delete them, or give that folder to a new token with `--cwd`.")


def _store(location: Location) -> TokenStore:
    from registry.config import loader, team

    file = TokenFile(location)
    try:
        config = loader.load(location.config)
    except ConfigError:
        # A broken config must not keep a token alive.
        if file.path.exists():
            return file
        raise
    database = team.database_of(config)
    if database is None:
        return file
    from gateway.team.tokens import StoredTokens

    return StoredTokens(database)


def _check_folder(folder: Path, location: Location) -> None:
    """Whoever can write the config can run any command as its owner."""
    for what, path in (("the config", location.config), ("the gateway's secrets", state_home().resolve())):
        if path.is_relative_to(folder):
            raise ConfigError(
                f"{folder} holds {what} ({path}), which the token's servers could then read and write. "
                "Choose a folder below it or beside it."
            )
