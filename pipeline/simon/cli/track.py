"""`simon track`."""

from pathlib import Path

import click


@click.command()
@click.argument("stage")
def track(stage: str) -> None:
    """Run one stage of dvc.yaml; `dvc repro` calls this."""
    from simon.workflow import tracking

    tracking.end_with_dvc()
    tracking.track(Path.cwd(), stage)
