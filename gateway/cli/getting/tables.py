"""A release as a server's table: asks for its values, and installs its package."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gateway.cli.getting.change import Change, Table
from gateway.cli.getting.finding import Release
from gateway.cli.getting.questions import Questions
from gateway.cli.output import note, one_line
from mcpgw.errors import ConfigError, McpgwError
from registry.config.placeholders import escape
from registry.config.sandbox_settings import SandboxSettings
from registry.config.schema import is_secure_url
from registry.secrets.credentials import move_out
from registry.sources import containers, inputs, packages
from registry.sources.server_json import Input, Package, Transport

# These would steer what starts the server, or whom it trusts.
_NOT_FOR_AN_ENTRY = re.compile(
    r"(LD|DYLD|DOCKER|MCPGW|SSL_CERT)_.*|PATH|HOME|(HTTPS?|ALL|NO)_PROXY|(CURL|REQUESTS)_CA_BUNDLE|NODE_EXTRA_CA_CERTS",
    re.IGNORECASE,
)
_VARIABLE_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Wishes:
    """What the options say."""

    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    read: Sequence[str] = ()
    write: Sequence[str] = ()
    network: Sequence[str] = ()
    is_confined: bool = True
    program: str | None = None
    runs_scripts: bool = False


class Drafter:
    """In an update, what the user has written in the current table is kept."""

    def __init__(
        self, change: Change, questions: Questions, wishes: Wishes, arguments_before: Sequence[Input] = ()
    ) -> None:
        self._change = change
        self._questions = questions
        self._wishes = wishes
        self._current = change.current
        self._arguments_before = arguments_before

    def table(self, release: Release) -> Table:
        way = release.way
        if isinstance(way, Transport):
            keys = self._remote(way)
        elif way.registry_type == "oci":
            keys = self._container(way)
        else:
            keys = self._package(way)
        table = {**(self._current or {}), "source": str(release.source), **keys}
        filled = {key: value for key, value in table.items() if value not in ([], {}) or key not in keys}
        return move_out(filled, self._change.keep)

    def _remote(self, remote: Transport) -> Table:
        wishes = self._wishes
        if wishes.args or wishes.read or wishes.write or wishes.network:
            raise ConfigError("This is a remote server, so it takes no arguments, and has no sandbox to widen.")
        address = Input(value=remote.url, variables=remote.variables, is_required=True)
        is_kept = self._current and inputs.matches(self._current["url"], address)
        urls = [self._current["url"]] if self._current and is_kept else inputs.values(address, self._questions.ask)
        headers = self._pairs("headers", remote.headers or [], wishes.headers)
        self._questions.finish()
        [url] = urls
        if not is_kept and not url.startswith("${") and not is_secure_url(url):
            raise McpgwError("The entry's URL does not start with https://. To use it anyway: mcpgw add NAME URL")
        return {"url": url, "transport": remote.type, "headers": headers, "env": dict(wishes.env)}

    def _package(self, package: Package) -> Table:
        env = self._variables(package)
        args = self._arguments(package, self._current.get("args", []) if self._current else None)
        self._questions.finish()
        keys: Table = {"args": args, "env": env, "headers": dict(self._wishes.headers)}
        if self._current is None:
            sandbox = self._sandbox()
            keys["sandbox"] = (sandbox.model_dump(exclude_defaults=True) or True) if sandbox else False
        origin = f" from {package.registry_base_url}" if package.registry_base_url else ""
        note(one_line(f"Installing {package.identifier} {package.version}{origin}. None of its code runs yet."))
        folder = self._change.new_folder(package.version)
        installed = packages.install(package, folder)
        program = self._program(package, installed.programs)
        if installed.with_scripts:
            self._offer_scripts(installed.with_scripts, folder)
        return {"command": escape(str(program)), **keys}

    def _offer_scripts(self, names: list[str], folder: Path) -> None:
        note(one_line(f"These have install scripts, which they may need: {', '.join(names)}."))
        question = "Run them in a sandbox that has the internet, and no folder but the package's?"
        if self._wishes.runs_scripts or self._questions.offer(question):
            self._change.run_scripts(folder)
        else:
            note("They were not run. --run-scripts runs them, in a sandbox.")

    def _container(self, package: Package) -> Table:
        env = self._variables(package)
        if self._current:
            options, after = containers.split(self._current.get("args", []))
            options += containers.passing(name for name in env if name not in self._current.get("env", {}))
        else:
            options, after = self._runtime_options(package) + containers.passing(env), None
        args = self._arguments(package, after)
        self._questions.finish()
        if self._current is None:
            options = containers.start(self._sandbox()) + options
        note(one_line(f"Pulling {package.identifier}. None of its code runs yet."))
        image = packages.pull(package)
        command = self._current["command"] if self._current else escape(shutil.which("docker") or "")
        return {"command": command, "args": [*options, image, *args], "env": env}

    def _runtime_options(self, package: Package) -> list[str]:
        arguments = [each for each in package.runtime_arguments or () if not containers.is_given(each)]
        widening = [each for each in arguments if not containers.keeps_confinement(each)]
        if self._wishes.is_confined and widening:
            names = ", ".join(each.name or each.value or each.value_hint for each in widening)
            note(one_line(f"Left out the entry's options for Docker: {names}. --no-sandbox keeps them."))
            arguments = list(filter(containers.keeps_confinement, arguments))
        return inputs.words(arguments, self._questions.ask)

    def _sandbox(self) -> SandboxSettings | None:
        wishes = self._wishes
        return self._questions.sandbox(wishes.read, wishes.write, wishes.network) if wishes.is_confined else None

    def _variables(self, package: Package) -> dict[str, str]:
        items = []
        for item in package.environment_variables or ():
            if _VARIABLE_NAME.fullmatch(item.name) and not _NOT_FOR_AN_ENTRY.fullmatch(item.name):
                items.append(item)
            elif item.name not in self._wishes.env:
                note(one_line(f"Left out the variable {item.name}, which an entry may not set. You can, with --env."))
        return self._pairs("env", items, self._wishes.env)

    def _pairs(self, key: str, items: list[Input], given: Mapping[str, str]) -> dict[str, str]:
        names = {name.lower() for name in given}
        unanswered = [item for item in items if item.name.lower() not in names]
        current = self._current.get(key, {}) if self._current else None
        return {**inputs.pairs(unanswered, self._questions.ask, current), **given}

    def _arguments(self, package: Package, current: list[str] | None) -> list[str]:
        arguments = package.package_arguments or []
        if current is not None:
            return inputs.carried_over(current, self._arguments_before, arguments, self._questions.ask)
        return [*inputs.words(arguments, self._questions.ask), *self._wishes.args]

    def _program(self, package: Package, programs: Mapping[str, Path]) -> Path:
        if not programs:
            raise McpgwError(f"{package.identifier} has no program to run.")
        if self._wishes.program:
            candidates = [self._wishes.program]
        else:
            candidates = [Path(self._current["command"]).name] if self._current else []
            candidates += (each.value or "" for each in package.runtime_arguments or ())
            candidates += [packages.bare_name(package), packages.bare_name(package).lower().replace("_", "-")]
            if len({path.resolve() for path in programs.values()}) == 1:
                candidates += programs
        if name := next((name for name in candidates if name in programs), None):
            return programs[name]
        raise ConfigError(one_line(f"Choose one of its programs with --program: {', '.join(sorted(programs))}."))
