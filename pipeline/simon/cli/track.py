"""`simon track`."""

from pathlib import Path

import click


@click.command()
@click.argument("stage")
def track(stage: str) -> None:
    """Run one stage of dvc.yaml; `dvc repro` calls this."""
    from simon.workflow import tracking

    tracking.end_with_dvc()
    if stage == "plan":
        tracking.write_plan(Path.cwd())
    else:
        tracking.track(Path.cwd(), stage)
