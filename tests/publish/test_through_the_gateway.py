"""A `[servers.*]` entry puts published objects in the catalog."""

import os
from unittest import mock

from mcpgw import openai
from tests.publish.publishing import BARE_ENV, OBJECTS, command
from tests.support.upstreams import table_of


def entry(target):
    return {"mine": table_of(command(target), env=BARE_ENV, cwd=str(OBJECTS))}


def test_the_commands_list_and_call_them(project):
    project.write(entry("plain:tools"))

    assert "mine#add" in [tool["ref"] for tool in project.json("tools", "list")]
    assert project.run("call", "mine#add", "a:=2", "b:=3").stdout == "5\n"
    assert project.run("call", "mine#noisy").stdout == "read ''\n"


def test_a_model_reads_the_advice_once(project):
    project.write(entry("plain:add")).start()
    with mock.patch.dict(os.environ, project.env, clear=True), openai.tools("mine") as tools:
        (answer,) = tools.dispatch({"id": "1", "function": {"name": "mine__add", "arguments": "{}"}})

    assert answer["content"].count("`a` is missing") == 1


def test_a_bad_target_reaches_the_user(project):
    project.write(entry("plain:tols"))
    assert "Did you mean 'tools'?" in project.run("call", "mine#add", code=1).stderr
