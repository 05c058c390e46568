"""The `simon` command."""

import argparse
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import simon
from simon.core.errors import SimonError

if TYPE_CHECKING:
    from simon.workflow.targets import Targets


def _init(arguments: argparse.Namespace) -> None:
    from simon.workflow.scaffold import create_workspace

    create_workspace(arguments.directory, arguments.demo)
    kind = "a workspace with a simulated study" if arguments.demo else "a workspace"
    print(f"Made {kind}. Next:\n\n    cd {shlex.quote(str(arguments.directory))}")
    print("    snakemake --cores 8 results/intra/sub-01.json")


def _show(arguments: argparse.Namespace) -> None:
    from simon.api.picture import save_picture

    print(save_picture(simon.open(arguments.workspace, arguments.method), arguments.image, arguments.output))


def _inspect(arguments: argparse.Namespace) -> None:
    from simon.inspector.server import serve

    serve(arguments.workspace, arguments.method, arguments.port, not arguments.no_browser)


def _targets(arguments: argparse.Namespace) -> "Targets":
    from simon.stages.plan import Plan
    from simon.workflow.targets import Targets
    from simon.workflow.tracking import adopt_pulled

    plan = Plan(arguments.workspace)
    adopt_pulled(plan.root)
    return Targets(plan)


def _plan(arguments: argparse.Namespace) -> None:
    from simon.workflow.forecast import forecast

    print(forecast(_targets(arguments), arguments.targets))


def _check(arguments: argparse.Namespace) -> int:
    from simon.results.check import check_text

    paper = _targets(arguments).paper
    exhibits = [paper.exhibit(Path(name).name.removesuffix(".csv")) for name in arguments.tables]
    # A figure that borrows its published values from a table would repeat that table's rows.
    exhibits = exhibits or [exhibit for exhibit in paper.exhibits if not exhibit.experiment.published]
    text, differs = check_text(arguments.workspace, exhibits)
    print(text)
    return 3 if differs else 0


def _status(arguments: argparse.Namespace) -> None:
    from simon.workflow.status import status

    print(status(_targets(arguments), arguments.targets))


def _verify(arguments: argparse.Namespace) -> int:
    from simon.workflow.verify import verify

    return int(not verify(_targets(arguments), arguments.repair))


def _prune(arguments: argparse.Namespace) -> None:
    from simon.workflow.prune import prune

    prune(_targets(arguments), arguments.delete)


def _validate(arguments: argparse.Namespace) -> int:
    from simon.artifacts.artifact import simulated_mark
    from simon.datasets.findings import Findings
    from simon.stages.plan import Plan

    plan = Plan(arguments.workspace)
    findings = Findings([plan.dataset.folder + simulated_mark(plan.dataset.simulated)])
    plan.dataset.validate(plan.settings, findings)
    print(findings)
    return int(bool(findings.problems))


def _export(arguments: argparse.Namespace) -> None:
    simon.Decoder.load(arguments.model).save(arguments.directory)
    print(arguments.directory)


def _retrieve(arguments: argparse.Namespace) -> None:
    from simon.api.ranking import check_output, retrieve
    from simon.results.spreadsheet import write_csv

    if arguments.output:
        check_output(arguments.output)
    names = ("model", "eeg", "images", "events", "session", "calibration", "top")
    with redirect_stdout(sys.stderr):  # the table alone goes to standard output
        table = retrieve(*(getattr(arguments, name) for name in names))
    write_csv(table, arguments.output or sys.stdout)


def _track(arguments: argparse.Namespace) -> None:
    from simon.workflow import tracking

    tracking.end_with_dvc()
    if arguments.stage == "plan":
        tracking.write_plan(Path.cwd())
    else:
        tracking.track(Path.cwd(), arguments.stage)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="simon", description="EEG-to-image retrieval with SIMON.")
    parser.add_argument("--version", action="version", version=simon.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    here = argparse.ArgumentParser(add_help=False)
    here.add_argument("-w", "--workspace", type=Path, default=Path(), help="default: this folder")

    init = commands.add_parser("init", help="make a workspace for snakemake and dvc")
    init.add_argument("directory", type=Path, metavar="DIR")
    init.add_argument("--demo", action="store_true", help="fill it with a small simulated study")
    init.set_defaults(run=_init)

    show = commands.add_parser(
        "show", parents=[here], help="draw an image's matte, saliency, fixations and views"
    )
    show.add_argument("image", metavar="IMAGE_ID", help="an image id, or a file name such as aardvark_01b")
    show.add_argument("-o", "--output", type=Path, help="default: results/images/<name>.png")
    show.add_argument("--method", help="apply a method's overrides")
    show.set_defaults(run=_show)

    inspect = commands.add_parser("inspect", parents=[here], help="browse what is built, on a local web page")
    inspect.add_argument("--method", help="start with a method's overrides")
    inspect.add_argument("--port", type=int, default=8765, help="default: 8765; 0 takes any free port")
    inspect.add_argument("--no-browser", action="store_true", help="only print the address")
    inspect.set_defaults(run=_inspect)

    plan = commands.add_parser(
        "plan", parents=[here], help="show what targets need: downloads, runs, disk, time"
    )
    plan.add_argument(
        "targets", nargs="*", default=["study"], metavar="TARGET", help="default: all that dvc repro builds"
    )
    plan.set_defaults(run=_plan)

    check = commands.add_parser("check", parents=[here], help="compare each result with the published figure")
    check.add_argument("tables", nargs="*", metavar="TABLE", help="such as table-1; default: all")
    check.set_defaults(run=_check)

    status = commands.add_parser(
        "status", parents=[here], help="say what is built, stale or missing, and why"
    )
    status.add_argument("targets", nargs="*", metavar="TARGET", help="default: all, and every result on disk")
    status.set_defaults(run=_status)

    verify = commands.add_parser(
        "verify", parents=[here], help="hash every artifact, and name the damaged ones"
    )
    verify.add_argument(
        "--repair", action="store_true", help="mend them, or build them again where the inputs allow"
    )
    verify.set_defaults(run=_verify)

    prune = commands.add_parser(
        "prune", parents=[here], help="list the artifacts that nothing needs and that can be rebuilt"
    )
    prune.add_argument("--delete", action="store_true", help="and delete them")
    prune.set_defaults(run=_prune)

    validate = commands.add_parser(
        "validate", parents=[here], help="report what the data set holds, and its faults"
    )
    validate.set_defaults(run=_validate)

    model = argparse.ArgumentParser(add_help=False)
    model.add_argument(
        "model", type=Path, metavar="MODEL", help="a result's JSON file, or a saved model's folder"
    )
    export = commands.add_parser(
        "export", parents=[model], help="save a result's model in a folder of its own"
    )
    export.add_argument("directory", type=Path, metavar="DIR")
    export.set_defaults(run=_export)

    retrieve = commands.add_parser("retrieve", parents=[model], help="rank a folder of images for new EEG")
    retrieve.add_argument(
        "eeg", type=Path, metavar="EEG", help="a recording, or epochs in a -epo.fif or .set file"
    )
    retrieve.add_argument("images", type=Path, metavar="IMAGES", help="a folder")
    retrieve.add_argument(
        "--events",
        type=Path,
        help="a recording's table: onset in seconds, and optionally query and recording",
    )
    whitening = retrieve.add_mutually_exclusive_group()
    whitening.add_argument("--session", help="whiten as this training session; default: their mean")
    whitening.add_argument("--calibration", type=Path, help="whiten by this recording or these epochs")
    retrieve.add_argument("--top", type=int, default=5, help="images for each query; default: 5")
    retrieve.add_argument("-o", "--output", type=Path, help="a CSV file; default: standard output")
    retrieve.set_defaults(run=_retrieve)

    track = commands.add_parser("track", help="run one stage of dvc.yaml; dvc repro calls this")
    track.add_argument("stage", help="a stage of dvc.yaml")
    track.set_defaults(run=_track)
    return parser


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.run(arguments) or 0)
    except (SimonError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
