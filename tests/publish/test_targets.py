"""Finding what to publish, and saying why not."""

import subprocess

import pytest

from tests.publish.publishing import BARE_ENV, OBJECTS, command, published
from tests.support.wire import text


def refusal(target, cwd=OBJECTS):
    done = subprocess.run(command(target), cwd=cwd, env=BARE_ENV, input="", capture_output=True, text=True)
    assert done.stdout == ""
    return done.returncode, done.stderr


def test_files_of_one_name_in_two_folders_each_import_their_neighbours(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}_words.py").write_text(f"WORD = 'é {name}'")
        source = f"\ufefffrom {name}_words import WORD\r\ndef {name}():\r\n    return WORD\r\n"
        (tmp_path / name / "my tools.PY").write_bytes(source.encode())

    with published("./one/my tools.PY:one", "two/my tools.PY:two", cwd=tmp_path) as server:
        assert [text(server.call(name)) for name in server.tools] == ["é one", "é two"]


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("plain", "is not module:object"),
        (".plain:add", "is not module:object"),
        ("plane:add", "no module 'plane'"),
        ("gone.py:add", "no file"),
        ("plain:tols", "Did you mean 'tools'?"),
        ("plain:number", "an object of type int, which cannot be published"),
        ("plain:Counter", "the class Counter, which cannot be published"),
        ("plain:twice", "two tools are named 'add'"),
        ("plain:empty", "holds no tools"),
    ],
)
def test_a_bad_target_is_explained_without_a_traceback(target, complaint):
    code, said = refusal(target)
    assert code == 2
    assert complaint in said
    assert "Traceback" not in said


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("import sys; sys.exit(0)", 'under `if __name__ == "__main__":`'),
        ("def run(a: 'Unknown'): ...", "cannot read the signature of run: name 'Unknown' is not defined"),
        ("import decimal\ndef run(a: decimal.Decimal): ...", "which needs pydantic"),
    ],
)
def test_a_module_that_cannot_be_used_says_why(tmp_path, source, complaint):
    (tmp_path / "mine.py").write_text(source)
    code, said = refusal("mine:run", tmp_path)
    assert code != 0
    assert complaint in said


def test_a_module_that_parses_its_command_line_finds_it_empty(tmp_path):
    (tmp_path / "mine.py").write_text("import argparse\nargparse.ArgumentParser().parse_args()\nrun = lambda: 1")
    with published("mine:run", cwd=tmp_path) as server:
        assert text(server.call("run")) == "1"
