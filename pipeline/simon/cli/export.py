"""`simon export`."""

from pathlib import Path

import click

import simon
from simon.cli.common import PATH, trust_option


@click.command()
@click.argument("model", type=PATH)
@click.argument("directory", type=PATH, metavar="DIR")
@trust_option
def export(model: Path, directory: Path, trust: tuple[str, ...]) -> None:
    """Save a result's model in a folder of its own.

    MODEL is a result's JSON file, or a saved model's folder.
    """
    simon.Decoder.load(model, trust).save(directory)
    print(directory)
