import shlex
import subprocess

import pytest

from tests.setup.programs import required
from tests.support.project import scripted


def in_shell(project, shell, script):
    run = subprocess.run([required(shell), "-c", script], env=project.env, capture_output=True, text=True)
    assert run.stderr == ""
    return [line.partition("\t")[0] for line in run.stdout.splitlines()]


def bash(project, line):
    words = line.split(" ")
    setting = f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}"
    script = f'eval "$(mcpgw completion bash)"; {setting}; _mcpgw_completion mcpgw; printf "%s\\n" "${{COMPREPLY[@]}}"'
    return list(filter(None, in_shell(project, "bash", script)))


def zsh(project, line):
    # zsh takes matches only inside its line editor, so the functions that would take them print them.
    takers = 'compdef() { :; }; compadd() { print -l "${(@P)@[-1]}"; }; _describe() { print -l "${(@)${(@P)3}%%:*}"; }'
    words = line.split(" ")
    setting = f"words=({shlex.join(words)}); CURRENT={len(words)}"
    return in_shell(project, "zsh", f'{takers}; eval "$(mcpgw completion zsh)"; {setting}; _mcpgw_completion')


def fish(project, line):
    return in_shell(project, "fish", f"mcpgw completion fish | source; complete -C {shlex.quote(line)}")


@pytest.mark.parametrize("complete", [bash, zsh, fish])
def test_commands_servers_and_refs(project, complete):
    project.write({"notes": scripted("read", "rename", "write", "r;$(touch x)"), "news": scripted()})
    project.run("tools", "list")
    assert complete(project, "mcpgw doc") == ["doctor"]
    assert sorted(complete(project, "mcpgw install cl")) == ["claude-code", "claude-desktop"]
    assert sorted(complete(project, "mcpgw logs n")) == ["news", "notes"]
    assert complete(project, "mcpgw call notes#r") == ["notes#read", "notes#rename"]


def test_a_key_press_starts_nothing_and_shows_no_error(project):
    project.write({"notes": scripted()})
    assert bash(project, "mcpgw call no") == ["notes"]
    assert not project.location.record.exists()

    other = project.home / "other.toml"
    other.write_text("[servers.elsewhere]\ncommand = 'x'\n")
    assert bash(project, f"mcpgw --config {other} remove ") == ["elsewhere"]
    project.config.write_text("[servers")
    assert bash(project, "mcpgw call no") == []
