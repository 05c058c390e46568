"""Makes a workspace around the installed package."""

import shutil
import subprocess
from pathlib import Path

from simon.core.errors import SimonError, join_names
from simon.workflow.dvc_file import dvc_yaml
from simon.workflow.template import TEMPLATE

_COPIED = (
    "params.yaml",
    "data/README.md",
    "profiles/default/config.yaml",
    "profiles/slurm/config.yaml",
)
_WRITTEN = {
    "Snakefile": """\
# The rules come with the installed package, so that an upgrade reaches this workspace too.
from simon.workflow.template import SNAKEFILE


include: SNAKEFILE


workflow.default_target = "all"  # an include does not bring its own
""",
    ".gitignore": """\
/.snakemake/
/logs/
/data/*
!/data/README.md
# These can show the photographs, which may not be redistributed.
/results/images/
/results/paper/*.png
/results/paper/*.pdf
/results/report.html
""",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    # By default DVC turns the links in data/tracked/ into copies, the third of each artifact.
    ".dvc/config": """\
[core]
    analytics = false
    check_update = false
[cache]
    type = "reflink,hardlink,copy"
""",
}


def create_workspace(root: Path, demo: bool) -> None:
    """Write a workspace's files and, unless the folder is a Git repository already, make it one for DVC."""
    files = {name: (TEMPLATE / name).read_text() for name in _COPIED} | {"dvc.yaml": dvc_yaml()} | _WRITTEN
    new_paths = [*files, "data/inputs"] if demo else list(files)
    if taken := [name for name in new_paths if (root / name).exists()]:
        raise SimonError(f"{root} already has {join_names(taken)}. Nothing was changed.")
    if not shutil.which("git"):
        raise SimonError("Git is not installed, and DVC needs it.")
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for folder in ("data/inputs", "results"):
        (root / folder).mkdir(exist_ok=True)
    if demo:
        from simon.datasets.demo.study import make_demo

        make_demo(root)
    if not (root / ".git").exists():
        _make_first_commit(root, list(files))


def _make_first_commit(root: Path, files: list[str]) -> None:
    """Start a Git repository, since `dvc exp run` needs a commit to start from."""
    author = ("-c", "user.name=simon init", "-c", "user.email=", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", *files], [*author, "commit", "-m", "Start a SIMON workspace"]):
        subprocess.run(["git", *command], cwd=root, check=True, capture_output=True)
