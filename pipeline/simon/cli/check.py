"""`simon check`."""

from pathlib import Path

import click

from simon.cli.common import open_targets, workspace_option

_DIFFERS = 3  # The exit status. 1 and 2 stand for errors.


@click.command()
@click.argument("tables", nargs=-1, metavar="[TABLE]...")
@workspace_option
def check(tables: tuple[str, ...], workspace: Path) -> int:
    """Compare each result with the published figure.

    A TABLE is a name such as table-1. With none, all are checked. The exit status is 3 if a result differs.
    """
    from simon.results.check import check_text

    paper = open_targets(workspace).paper
    if tables:
        exhibits = [paper.exhibit(Path(table).name.removesuffix(".csv")) for table in tables]
    else:
        # A figure that borrows its published values from a table would repeat that table's rows.
        exhibits = [exhibit for exhibit in paper.exhibits if not exhibit.experiment.published]
    text, differs = check_text(workspace, exhibits)
    print(text)
    return _DIFFERS if differs else 0
