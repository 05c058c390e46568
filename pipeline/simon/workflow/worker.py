"""The process behind each Snakemake job. It reads an order, and never params.yaml."""

import argparse
import errno
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from simon.core.errors import SimonError
from simon.core.files import read_json
from simon.workflow.lifetime import end_with_starter

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_FULL_GPU = (
    "The GPU's memory ran out. See whether `nvidia-smi` names another program that holds it. If none does, "
    "a run needs a lower batch_size, and a network needs a larger card or `--config gpus=0`."
)


def _build(root: Path, order: Path, part: str | None, first: int | None) -> str:
    from simon.artifacts.artifact import simulated_mark
    from simon.workflow.isolation import build_despite_failures
    from simon.workflow.orders import read_ordered_artifacts

    artifacts = read_ordered_artifacts(order)
    if part:
        from simon.artifacts.jobs.job import Part
        from simon.stages.common.build import build_part

        number, of = map(int, part.split("-of-"))
        build_part(root, artifacts[0], Part(number - 1, of))
        return f"Built part {part} of {artifacts[0].path}."
    if len(artifacts) > 1 and first is None:
        build_despite_failures(root, order, artifacts)
    else:
        from simon.stages.common.build import build

        for artifact in artifacts[first:]:
            build(root, artifact)
    return "\n".join(f"Built {artifact.path}{simulated_mark(artifact.simulated)}." for artifact in artifacts)


def _probe() -> str:
    from simon.core.gpu_check import check_gpu, count_gpus

    count = count_gpus()
    for index in range(count):
        check_gpu(index)
    return f"Usable GPUs: {count}."


def _work(root: Path, arguments: argparse.Namespace) -> str:
    """Return what to log. Each task imports what it needs here, where Ctrl-C gives no traceback."""
    task, orders = arguments.task, arguments.orders
    if task == "probe":
        print(line := _probe(), file=sys.stderr)
        return line
    if task == "build":
        return _build(root, orders[0], arguments.part, arguments.first)
    if task == "prepare":
        from simon.workflow.orders import read_ordered_artifacts
        from simon.workflow.prepare import prepare

        prepare(root, [read_ordered_artifacts(path)[0] for path in orders], runs_here=not arguments.elsewhere)
        return "The weights are ready."
    order = read_json(orders[0])
    if task == "download":
        from simon.artifacts.downloads.download import download_source
        from simon.artifacts.sources import Source

        download_source(root, Source.model_validate(order))
        return f"Downloaded {order['path']}."

    from simon.workflow.targets import PUBLICATIONS

    print(line := PUBLICATIONS[order["kind"]].model_validate(order).publish(root), file=sys.stderr)
    return line


def _describe(error: Exception) -> str:
    """Return a message for a fault that the user can mend, and a traceback for any other."""
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"Error: {error}. Free some space, and the same command goes on from here."
    if isinstance(error, SimonError | OSError):
        return f"Error: {error}"
    if "torch" in sys.modules:
        from simon.core.hardware import is_out_of_memory

        if is_out_of_memory(error):
            return f"Error: {_FULL_GPU}\n{error}"
    return "".join(traceback.format_exception(error))


def main() -> int:
    # Torch maps each large tensor afresh, and faulting it in by small pages can cost more than filling it.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=["probe", "prepare", "download", "build", "publish"])
    parser.add_argument("orders", type=Path, nargs="*")
    parser.add_argument("--elsewhere", action="store_true", help="the jobs will run on other machines")
    parser.add_argument("--part")
    parser.add_argument("--first", type=int, help="build from this position in the order, until a failure")
    parser.add_argument("--log", type=Path)
    arguments, status = parser.parse_args(), 1
    end_with_starter()
    try:
        outcome, status = _work(Path.cwd(), arguments), 0
    except KeyboardInterrupt:
        outcome = "Stopped. The same command goes on from here."
    except Exception as error:
        outcome = _describe(error)
    if status:
        print(outcome, file=sys.stderr)
    if arguments.log:
        with suppress(OSError):  # the disk may be full
            arguments.log.write_text(outcome + "\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
