"""The hosts, where each keeps its servers, and how their files differ."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# shell: ${VAR}, ${VAR:-default}.  bare: $VAR.  env: ${env:VAR}.  editor: ${workspaceFolder}, ${input:id}, ~ and so on.
# file: ${file:path}.
Syntax = Literal["shell", "bare", "env", "editor", "file"]


@dataclass(frozen=True)
class Host:
    name: str
    title: str
    user_file: str = ""  # under the home folder
    project_file: str | None = None
    section: str = "mcpServers"
    syntax: tuple[Syntax, ...] = ()
    starts_in_project: bool = True
    is_app: bool = False  # `user_file` is under the system's folder for applications' settings
    moved_by: str | None = None  # the variable that moves the folder of `user_file`

    def user_files(self) -> list[Path]:
        """Where the file may be, with the place for a new one first."""
        if self.moved_by and (folder := os.environ.get(self.moved_by)):
            return [Path(folder).expanduser().absolute() / Path(self.user_file).name]
        if not self.is_app:
            return [Path.home() / self.user_file]
        linux = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / self.user_file
        mac = Path.home() / "Library/Application Support" / self.user_file
        return [mac, linux] if sys.platform == "darwin" else [linux, mac]


CLAUDE_DESKTOP = Host(
    "claude-desktop", "Claude Desktop", "Claude/claude_desktop_config.json", starts_in_project=False, is_app=True
)
CLAUDE_CODE = Host(
    "claude-code", "Claude Code", ".claude.json", ".mcp.json", syntax=("shell",), moved_by="CLAUDE_CONFIG_DIR"
)
CURSOR = Host("cursor", "Cursor", ".cursor/mcp.json", ".cursor/mcp.json", syntax=("env", "editor"))
VSCODE = Host("vscode", "VS Code", "Code/User/mcp.json", ".vscode/mcp.json", "servers", ("env", "editor"), is_app=True)
WINDSURF = Host(
    "windsurf", "Windsurf", ".codeium/windsurf/mcp_config.json", syntax=("env", "file"), starts_in_project=False
)
CODEX = Host("codex", "Codex", ".codex/config.toml", ".codex/config.toml", "mcp_servers", moved_by="CODEX_HOME")
GEMINI = Host("gemini", "Gemini CLI", ".gemini/settings.json", ".gemini/settings.json", syntax=("shell", "bare"))
# A file whose name and keys give no host away, such as a snippet from a server's README.
UNKNOWN = Host("file", "the file", syntax=("shell", "env", "editor", "file"), starts_in_project=False)

HOSTS = {host.name: host for host in (CLAUDE_DESKTOP, CLAUDE_CODE, CURSOR, VSCODE, WINDSURF, CODEX, GEMINI)}
OTHER_SPELLINGS = {"gemini-cli": "gemini", "vs-code": "vscode", "code": "vscode", "codex-cli": "codex"}
