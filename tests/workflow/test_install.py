"""`make` names the versions of Python that the lock can be installed with, before it installs anything."""

import shutil
import tomllib

import pytest
from packaging.specifiers import SpecifierSet

from simon.workflow.template import TEMPLATE
from support.workspaces import run

# It states its version, copies itself into a new environment, and notes a call of pip.
INTERPRETER = """#!/bin/sh
case "$1 $2" in
  "--version ") echo "Python {version}" ;;
  "-m venv") mkdir -p .venv/bin && cp "$0" .venv/bin/python && touch .venv/pyvenv.cfg ;;
  "-m pip") touch pip-was-called ;;
esac
"""
VERSIONS = {"3.9.21": False, "3.10.4": False, "3.11.0": True, "3.12.8": True, "3.13.1": True, "3.14.0": False}


@pytest.fixture
def clone(tmp_path):
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(TEMPLATE / name, tmp_path)
    shutil.copytree(TEMPLATE / "envs", tmp_path / "envs")
    return tmp_path


def interpreter(folder, version):
    path = folder / f"python-{version}"
    path.write_text(INTERPRETER.format(version=version))
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("target", ["install", "lock"])
@pytest.mark.parametrize(("version", "is_supported"), VERSIONS.items())
def test_make_and_the_package_take_the_same_versions(clone, target, version, is_supported):
    output = run(clone, "make", target, f"PYTHON={interpreter(clone, version)}", succeeds=is_supported)
    assert (clone / ".venv").exists() == (clone / "pip-was-called").exists() == is_supported
    if not is_supported:
        assert "needs Python 3.11 to 3.13" in output
        assert f"Python {version}" in output
    project = tomllib.loads((clone / "pyproject.toml").read_text())["project"]
    assert SpecifierSet(project["requires-python"]).contains(version) == is_supported


def test_an_environment_of_another_version_is_named(clone):
    run(clone, interpreter(clone, "3.14.0"), "-m", "venv")
    output = run(clone, "make", "install", f"PYTHON={interpreter(clone, '3.13.1')}", succeeds=False)
    assert "Python 3.14.0. Delete .venv." in output
    assert not (clone / "pip-was-called").exists()
