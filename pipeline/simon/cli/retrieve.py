"""`simon retrieve`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from simon.cli.common import PATH, trust_option


@click.command()
@click.argument("model", type=PATH)
@click.argument("eeg", type=PATH)
@click.argument("images", type=PATH)
@click.option(
    "--events", type=PATH, help="A recording's table: onset in seconds, and optionally query and recording."
)
@click.option("--session", metavar="NAME", help="Whiten as this training session. Default: their mean.")
@click.option("--calibration", type=PATH, help="Whiten by this recording or these epochs instead.")
@click.option("--top", type=int, default=5, show_default=True, help="The number of images for each query.")
@click.option("-o", "--output", type=PATH, help="A CSV file. Default: standard output.")
@trust_option
def retrieve(
    model: Path,
    eeg: Path,
    images: Path,
    events: Path | None,
    session: str | None,
    calibration: Path | None,
    top: int,
    output: Path | None,
    trust: tuple[str, ...],
) -> None:
    """Rank a folder of images for new EEG.

    MODEL is a result's JSON file, or a saved model's folder. EEG is a recording, or epochs in a -epo.fif or
    .set file. IMAGES is the folder.
    """
    if session is not None and calibration is not None:
        raise click.UsageError("--session and --calibration both choose the whitening. Give only one.")

    from simon.api import ranking
    from simon.results.spreadsheet import write_csv

    if output:
        ranking.check_output(output)
    with redirect_stdout(sys.stderr):  # The table alone goes to standard output.
        table = ranking.retrieve(model, eeg, images, events, session, calibration, top, trust)
    write_csv(table, output or sys.stdout)
