"""`simon status`."""

from pathlib import Path

import click

from simon.cli.common import open_targets, workspace_option


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@workspace_option
def status(targets: tuple[str, ...], workspace: Path) -> None:
    """Say what is built, stale or missing, and why.

    With no TARGET, it covers the target `all`, and every result on disk.
    """
    from simon.workflow.status import status as describe_status

    print(describe_status(open_targets(workspace), list(targets)))
