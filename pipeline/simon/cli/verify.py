"""`simon verify`."""

from pathlib import Path

import click

from simon.cli.common import open_targets, workspace_option


@click.command()
@workspace_option
@click.option("--repair", is_flag=True, help="Mend them, or build them again where the inputs allow.")
def verify(workspace: Path, repair: bool) -> int:
    """Hash every artifact, and name the damaged ones."""
    from simon.workflow.verify import verify as verify_artifacts

    is_sound = verify_artifacts(open_targets(workspace), repair)
    return 0 if is_sound else 1
