"""`simon prune`."""

from pathlib import Path

import click

from simon.cli.common import open_targets, workspace_option


@click.command()
@workspace_option
@click.option("--delete", is_flag=True, help="Delete them too.")
def prune(workspace: Path, delete: bool) -> None:
    """List the artifacts that nothing needs and that can be rebuilt."""
    from simon.workflow.prune import prune as prune_artifacts

    prune_artifacts(open_targets(workspace), delete)
