"""`simon init`."""

import shlex
from pathlib import Path

import click

from simon.cli.common import PATH


@click.command()
@click.argument("directory", type=PATH, metavar="DIR")
@click.option("--demo", is_flag=True, help="Fill it with a small simulated study.")
def init(directory: Path, demo: bool) -> None:
    """Make a workspace for Snakemake and DVC."""
    from simon.workflow.scaffold import create_workspace

    create_workspace(directory, demo)
    kind = "a workspace with a simulated study" if demo else "a workspace"
    print(f"Made {kind}. Next:\n")
    print(f"    cd {shlex.quote(str(directory))}")
    print("    snakemake --cores 8 results/intra/sub-01.json")
