"""The `simon` command."""

import argparse
import shlex
import sys
from pathlib import Path

import simon
from simon.errors import SimonError


def _init(arguments: argparse.Namespace) -> None:
    from simon.scaffold import create_workspace

    create_workspace(arguments.directory, arguments.demo)
    kind = "a workspace with a simulated study" if arguments.demo else "a workspace"
    print(f"Made {kind}. Next:\n\n    cd {shlex.quote(str(arguments.directory))}")
    print("    snakemake --cores 8 results/intra/sub-01.json")


def _show(arguments: argparse.Namespace) -> None:
    from simon.report.picture import save_picture

    print(save_picture(simon.open(arguments.workspace, arguments.method), arguments.image, arguments.output))


def _track(arguments: argparse.Namespace) -> None:
    from simon.workflow import tracking

    if arguments.stage == "plan":
        tracking.write_plan(Path.cwd())
    else:
        tracking.track(Path.cwd(), arguments.stage)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="simon", description="EEG-to-image retrieval with SIMON.")
    parser.add_argument("--version", action="version", version=simon.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="make a workspace for snakemake and dvc")
    init.add_argument("directory", type=Path, metavar="DIR")
    init.add_argument("--demo", action="store_true", help="fill it with a small simulated study")
    init.set_defaults(run=_init)

    show = commands.add_parser("show", help="draw an image's matte, saliency, fixations and views")
    show.add_argument("image", metavar="IMAGE_ID", help="an image id, or a file name such as aardvark_01b")
    show.add_argument("-o", "--output", type=Path, help="default: results/images/<name>.png")
    show.add_argument("-w", "--workspace", type=Path, default=Path(), help="default: this folder")
    show.add_argument("--method", help="apply a method's overrides")
    show.set_defaults(run=_show)

    track = commands.add_parser("track", help="run one stage of dvc.yaml; dvc repro calls this")
    track.add_argument("stage", help="a stage of dvc.yaml")
    track.set_defaults(run=_track)
    return parser


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except (SimonError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0
