"""`simon inspect`."""

from pathlib import Path

import click

from simon.cli.common import workspace_option


@click.command()
@workspace_option
@click.option("--method", metavar="NAME", help="Start with this method's settings.")
@click.option("--port", type=int, default=8765, show_default=True, help="0 takes any free port.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def inspect(workspace: Path, method: str | None, port: int, no_browser: bool) -> None:
    """Browse what is built, on a local web page."""
    from simon.inspector.server import serve

    serve(workspace, method, port, not no_browser)
