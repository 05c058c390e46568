"""What several verbs have in common."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from simon.workflow.targets import Targets

# Click checks nothing of it, since the code that opens a file says better what is wrong with it.
PATH = click.Path(readable=False, path_type=Path)

workspace_option = click.option(
    "-w", "--workspace", type=PATH, default=".", metavar="DIR", help="The workspace. Default: this folder."
)
trust_option = click.option(
    "--trust", multiple=True, metavar="MODULE:NAME", help="Let the model call this installed plug-in."
)


def open_targets(workspace: Path) -> "Targets":
    """Return what the workspace can build, after taking in any artifacts that `dvc pull` has brought."""
    from simon.stages.plan import Plan
    from simon.workflow.targets import Targets
    from simon.workflow.tracking import adopt_pulled

    plan = Plan(workspace)
    adopt_pulled(plan.root)
    return Targets(plan)
