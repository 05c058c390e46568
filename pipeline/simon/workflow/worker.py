"""The process behind each Snakemake job. It reads an order, and never params.yaml.

Each task imports what it needs itself. So no job waits for another's imports, and Ctrl-C during them gives
no traceback. Each returns the text for the job's log.
"""

import argparse
import atexit
import errno
import gc
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from simon.core.environment import set_environment
from simon.core.errors import SimonError
from simon.core.files import read_json
from simon.workflow.lifetime import end_with_starter
from simon.workflow.warm.client import hand_over

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_COLLECTIONS_BETWEEN_FULL_ONES = 1000
_FULL_GPU = (
    "The GPU's memory ran out. See whether `nvidia-smi` names another program that holds it. If none does, "
    "a run needs a lower batch_size, and a network needs a larger card or `--config gpus=0`."
)


def _build(root: Path, order: Path, first: int | None, warm: str | None) -> str:
    """Build an order's artifacts. `first` is given only to the child process that builds several runs."""
    from simon.artifacts.artifact import simulated_mark
    from simon.workflow.isolation import build_despite_failures
    from simon.workflow.orders import read_ordered_artifacts

    artifacts = read_ordered_artifacts(order)
    if len(artifacts) > 1 and first is None:
        build_despite_failures(root, order, artifacts, warm)
    else:
        from simon.stages.common.build import build

        for artifact in artifacts[first:]:
            build(root, artifact)
    return "\n".join(f"Built {artifact.path}{simulated_mark(artifact.simulated)}." for artifact in artifacts)


def _build_part(root: Path, order: Path, part: str) -> str:
    """Build the part of an artifact that a text such as `1-of-4` names."""
    from simon.artifacts.jobs.job import Part
    from simon.stages.common.build import build_part
    from simon.workflow.orders import read_ordered_artifacts

    artifact = read_ordered_artifacts(order)[0]
    number, n_parts = map(int, part.split("-of-"))
    build_part(root, artifact, Part(number - 1, n_parts))
    return f"Built part {part} of {artifact.path}."


def _probe() -> str:
    from simon.core.gpu_check import check_all_gpus

    outcome = f"Usable GPUs: {check_all_gpus()}."
    print(outcome, file=sys.stderr)
    return outcome


def _prepare(root: Path, orders: list[Path], runs_here: bool) -> str:
    from simon.workflow.orders import read_ordered_artifacts
    from simon.workflow.prepare import prepare

    prepare(root, [read_ordered_artifacts(order)[0] for order in orders], runs_here=runs_here)
    return "The weights are ready."


def _download(root: Path, order: Path) -> str:
    from simon.artifacts.downloads.download import download_source
    from simon.artifacts.sources import Source

    source = Source.model_validate(read_json(order))
    download_source(root, source)
    return f"Downloaded {source.path}."


def _publish(root: Path, order: Path) -> str:
    from simon.workflow.targets import PUBLICATIONS

    content = read_json(order)
    outcome = PUBLICATIONS[content["kind"]].model_validate(content).publish(root)
    print(outcome, file=sys.stderr)
    return outcome


def _work(root: Path, arguments: argparse.Namespace) -> str:
    match arguments.task:
        case "probe":
            return _probe()
        case "prepare":
            return _prepare(root, arguments.orders, runs_here=not arguments.elsewhere)
        case "download":
            return _download(root, arguments.orders[0])
        case "build" if arguments.part:
            return _build_part(root, arguments.orders[0], arguments.part)
        case "build":
            return _build(root, arguments.orders[0], arguments.first, arguments.warm)
        case _:
            return _publish(root, arguments.orders[0])


def _describe(error: Exception) -> str:
    """Return a message for a fault that the user can mend, and a traceback for any other."""
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"Error: {error}. Free some space, and the same command goes on from here."
    if isinstance(error, SimonError | OSError):
        return f"Error: {error}"
    if "torch" in sys.modules:  # Otherwise no GPU was used, and the import would take seconds.
        from simon.core.hardware import is_out_of_memory

        if is_out_of_memory(error):
            return f"Error: {_FULL_GPU}\n{error}"
    return "".join(traceback.format_exception(error))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=["probe", "prepare", "download", "build", "publish"])
    parser.add_argument("orders", type=Path, nargs="*")
    parser.add_argument("--elsewhere", action="store_true", help="the jobs will run on other machines")
    parser.add_argument("--part", help="build only this part of the images, such as 1-of-4")
    parser.add_argument("--first", type=int, help="build from this position in the order, until a failure")
    parser.add_argument("--warm", help="the warm process that does the work, if the command has it")
    parser.add_argument("--log", type=Path)
    return parser.parse_args()


def main(is_forked: bool = False) -> NoReturn:
    """Do the job that the command line names, and exit. `is_forked` says that a warm process started it."""
    set_environment()
    # Python would spend half a second searching torch's objects for garbage as it imports them. Young
    # objects are collected as usual.
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, _COLLECTIONS_BETWEEN_FULL_ONES)
    arguments = _parse_arguments()
    end_with_starter()
    has_failed = True
    try:
        if arguments.warm and not is_forked:
            hand_over(arguments.warm)
        outcome = _work(Path.cwd(), arguments)
        has_failed = False
    except KeyboardInterrupt:
        outcome = "Stopped. The same command goes on from here."
    except Exception as error:
        outcome = _describe(error)
    if has_failed:
        print(outcome, file=sys.stderr)
    if arguments.log:
        with suppress(OSError):  # The disk may be full.
            arguments.log.write_text(outcome + "\n")
    _exit_quickly(1 if has_failed else 0)


def _exit_quickly(status: int) -> NoReturn:
    """Exit without taking the libraries' modules apart, which takes most of a second."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
