"""`simon plan`."""

from pathlib import Path

import click

from simon.cli.common import open_targets, workspace_option


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@workspace_option
def plan(targets: tuple[str, ...], workspace: Path) -> None:
    """Show what targets need: downloads, runs, disk and time.

    With no TARGET, it covers all that `dvc repro` builds.
    """
    from simon.workflow.forecast import forecast

    print(forecast(open_targets(workspace), list(targets) or ["study"]))
