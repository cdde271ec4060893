"""Which variables a server gets from whom. No I/O."""

import os
import pwd
from collections.abc import Container, Mapping
from fnmatch import fnmatchcase

from registry.config import placeholders
from registry.config.schema import ServerSettings
from registry.config.team_settings import TeamSettings
from registry.secrets.credentials import is_credential, is_plain_setting

NETWORK_VARIABLES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"),
    *("NO_PROXY", "no_proxy", "NODE_USE_ENV_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("PIP_CERT", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS"),
)
# For a daemon that has no PATH of its own, and a caller that has none either.
SYSTEM_PATH = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin"
# Shells change these from one command to the next, which must not make a caller another.
SHELL_BOOKKEEPING = ("_", "PWD", "OLDPWD", "SHLVL")
# Claude Code makes these anew for each session. A server gets them, but they are no reason to list it again.
SESSION_VARIABLES = (
    *("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS", "CLAUDE_CODE_CHILD_NOTES_DIR"),
    *("CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN"),
)
# They say only who the user is, which every path in a log does too.
USER_VARIABLES = ("HOME", "LOGNAME", "USER", "SHELL")
# Their values, such as Europe/Lisbon, are ordinary words in a call.
LOCALE_VARIABLES = ("TZ", "LANG", "LC_ALL", "LC_CTYPE")
# What programs need to run, and no secret.
_BASIC = (*USER_VARIABLES, *LOCALE_VARIABLES, "TERM", "TMPDIR")


def of_the_user() -> dict[str, str]:
    """The variables of a daemon that was started on demand, and so may pass on none of its starter's."""
    variables = {"HOME": os.path.expanduser("~")}
    try:
        user = pwd.getpwuid(os.getuid())
    except KeyError:
        # Containers run as users that have no entry.
        return variables
    return variables | {"USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": user.pw_shell}


def short_list(callers: Mapping[str, str] | None, daemons: Mapping[str, str]) -> dict[str, str]:
    """What every local server gets."""
    source = daemons if callers is None else callers
    basic = {name: source[name] for name in _BASIC if name in source}
    return basic | network(callers, daemons)


def for_sharing(variables: Mapping[str, str]) -> dict[str, str]:
    """Without what would part callers for no reason: the terminal, and the locale that Python gives itself."""
    kept = {name: value for name, value in variables.items() if name != "TERM"}
    if kept.get("LC_CTYPE") == "C.UTF-8":
        del kept["LC_CTYPE"]
    return kept


def network(callers: Mapping[str, str] | None, daemons: Mapping[str, str]) -> dict[str, str]:
    """A desktop host has none of these, and still sits behind the company's proxy that the service knows."""
    for source in (callers or {}, daemons):
        if found := {name: source[name] for name in NETWORK_VARIABLES if name in source}:
            return found
    return {}


def inherited(settings: ServerSettings, source: Mapping[str, str], withheld: Container[str]) -> dict[str, str]:
    """What `inherit_env` adds. A variable that is `withheld` comes only by its very name."""
    patterns = settings.inherit_env
    if isinstance(patterns, bool):
        return {name: value for name, value in source.items() if name not in withheld} if patterns else {}

    def is_named(name: str) -> bool:
        return name in patterns if name in withheld else any(fnmatchcase(name, each) for each in patterns)

    return {name: value for name, value in source.items() if is_named(name)}


def of_the_team(team: TeamSettings | None) -> set[str]:
    """The variables that hold its credentials. Whoever has its key can act as any user."""
    if team is None:
        return set()
    named = placeholders.find_in([team.key, team.database, team.oidc and team.oidc.client_secret])
    return {each.name for each in named if each.kind == "env"}


def credentials_among(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if is_credential(name, value)}


def maybe_secret(variables: Mapping[str, str]) -> list[str]:
    """Of variables that were picked for a server. Errors would lose their sense without paths and plain settings."""
    return [value for name, value in variables.items() if not (os.path.isabs(value) or is_plain_setting(name, value))]
