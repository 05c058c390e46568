"""`simon show`."""

from pathlib import Path

import click

import simon
from simon.cli.common import PATH, workspace_option


@click.command()
@click.argument("image", metavar="IMAGE_ID")
@workspace_option
@click.option("-o", "--output", type=PATH, help="The picture's file. Default: results/images/<name>.png.")
@click.option("--method", metavar="NAME", help="Use this method's settings.")
def show(image: str, workspace: Path, output: Path | None, method: str | None) -> None:
    """Draw an image's matte, saliency, fixations and views.

    IMAGE_ID is an image's id, or a file name such as aardvark_01b.
    """
    from simon.api.picture import save_picture

    print(save_picture(simon.open(workspace, method), image, output))
