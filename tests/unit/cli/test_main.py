import subprocess
import sys

import pytest

import simon
from simon.cli import main, verbs


def test_the_version_stands_alone(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"{simon.__version__}\n"


@pytest.mark.parametrize("verb", verbs.commands)
def test_each_verb_has_help(capsys, verb):
    assert main([verb, "-h"]) == 0
    assert capsys.readouterr().out.startswith(f"Usage: simon {verb} ")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Commands:"),
        ("staus", "No such command"),
        ("init", "Missing argument 'DIR'"),
        ("prune --delet", "--delete"),
        ("inspect --port many", "not a valid integer"),
        ("retrieve model eeg images --session 1 --calibration rest.fif", "Give only one"),
    ],
)
def test_a_mistake_in_the_command_has_status_2(capsys, line, message):
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err


def test_an_error_is_one_line_with_status_1(capsys, tmp_path):
    assert main(["validate", "-w", str(tmp_path)]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f"Error: {tmp_path} is not a workspace")


def init_that_raises(monkeypatch, error):
    def create_workspace(*arguments):
        raise error

    monkeypatch.setattr("simon.workflow.scaffold.create_workspace", create_workspace)
    return main(["init", "study"])


def test_ctrl_c_has_status_130(capsys, monkeypatch):
    assert init_that_raises(monkeypatch, KeyboardInterrupt) == 130
    assert capsys.readouterr().err == "Stopped.\n"


def test_a_truncated_file_is_not_taken_for_ctrl_c(monkeypatch):
    with pytest.raises(EOFError):
        init_that_raises(monkeypatch, EOFError)


def test_the_verbs_import_their_work_late():
    code = "import sys, simon.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "numpy", "torch", "simon.stages", "simon.workflow"} & set(modules)
