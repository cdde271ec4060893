"""Where a caller stands: all of a caller that decides how its servers are started."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mcpgw.locations import Location
from registry.secrets.tokens import Token
from registry.users import User


@dataclass(frozen=True, eq=False)
class Context:
    name: str  # of the folder that it is given, if it has none
    folder: str | None = None
    # Only a caller on the socket has these. They stay in memory.
    environment: Mapping[str, str] | None = field(default=None, repr=False)
    path: str | None = field(default=None, repr=False)
    umask: int | None = None
    may_see_config: bool = True  # as any process of the user can
    # What an application gives for `${user:…}`. They stay in memory too.
    user_values: Mapping[str, str] | None = field(default=None, repr=False)
    user: User | None = None  # if they have signed in
    token_id: str | None = None


def kept_folder(location: Location, holder: Token | User) -> Path | None:
    """The folder that it was given on this machine, if anything is in it."""
    folder = location.caller_folders / holder.folder_name
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        if any(entries):
            return folder
    return None
