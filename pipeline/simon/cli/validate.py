"""`simon validate`."""

from pathlib import Path

import click

from simon.cli.common import workspace_option


@click.command()
@workspace_option
def validate(workspace: Path) -> int:
    """Report what the data set holds, and its faults."""
    from simon.artifacts.artifact import simulated_mark
    from simon.datasets.common.findings import Findings
    from simon.stages.plan import Plan

    plan = Plan(workspace)
    heading = plan.dataset.folder + simulated_mark(plan.dataset.simulated)
    findings = Findings([heading])
    plan.dataset.validate(plan.settings, findings)
    print(findings)
    return 1 if findings.problems else 0
