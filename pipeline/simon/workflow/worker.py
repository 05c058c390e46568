"""The process behind each Snakemake job. It reads an order, and never params.yaml."""

import argparse
import sys
import traceback
from pathlib import Path

from simon.artifact import Artifact
from simon.errors import SimonError
from simon.files import read_json, write_json
from simon.inputs.sources import Source


def _work(root: Path, task: str, orders: list[Path]) -> str:
    """Each task imports only what it needs. Returns a line for the log."""
    order = read_json(orders[0])
    if task == "prepare":
        from simon.workflow.prepare import prepare

        prepare(root, [Artifact.model_validate(read_json(path)) for path in orders])
        return "The weights are ready."
    if task == "download":
        from simon.inputs.download import download_source

        download_source(root, Source.model_validate(order))
        return f"Downloaded {order['path']}."
    if task == "build":
        from simon.stages.build import build

        build(root, artifact := Artifact.model_validate(order))
        return f"Built {artifact.path}" + " from simulated data" * artifact.simulated + "."

    from simon.workflow.results import Result, Summary

    target = Result.model_validate(order) if "run" in order else Summary.model_validate(order)
    write_json(root / target.path, content := target.content(root))
    print(line := target.headline(content), file=sys.stderr)
    return line


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=["prepare", "download", "build", "publish"])
    parser.add_argument("orders", type=Path, nargs="+")
    parser.add_argument("--log", type=Path)
    arguments, status = parser.parse_args(), 1
    try:
        outcome, status = _work(Path.cwd(), arguments.task, arguments.orders), 0
    except (SimonError, OSError) as error:
        outcome = f"Error: {error}"
    except KeyboardInterrupt:
        outcome = "Stopped. The same command goes on from here."
    except Exception:
        outcome = traceback.format_exc()
    if status:
        print(outcome, file=sys.stderr)
    if arguments.log:
        arguments.log.write_text(outcome + "\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
