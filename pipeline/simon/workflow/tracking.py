"""DVC's side: it stores hard links of the artifacts that the current settings need.

DVC never owns data/<stage>/, because `dvc exp run` deletes whatever else it finds in its outputs.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simon.artifacts.artifact import Artifact, unbuilt
from simon.artifacts.receipts import PULLED_RECEIPTS
from simon.artifacts.records import DONE, read_record
from simon.core.cards import local_gpus
from simon.core.errors import SimonError, suggestion
from simon.core.files import write_json
from simon.stages import STAGES
from simon.stages.plan import Plan
from simon.workflow.lifetime import POLL_SECONDS, end_with_starter, stop_workers
from simon.workflow.resources import processors
from simon.workflow.targets import Targets

TRACKED = "data/tracked"
# The DVC stages that publish: the Snakemake target of each, and a folder that it may leave empty.
_PUBLISHING = {"results": ("all", "results/inter"), "paper": ("study", "results/paper")}
# They show the photographs, which may not be redistributed, so DVC neither caches nor pushes them.
UNSHIPPED = ("stimuli", "views")


def adopt_pulled(root: Path) -> None:
    """Link whole artifacts that `dvc pull` or `dvc checkout` brought to where plans look for them."""
    for done in root.glob(f"{TRACKED}/*/*/{DONE}"):
        destination = root / "data" / done.parent.relative_to(root / TRACKED)
        if not (destination / DONE).exists():
            with suppress(SimonError):  # a pull that was cut short
                read_record(done.parent, hashing="all")
                _link_tree(root, done.parent, destination)


def write_plan(root: Path) -> None:
    """Write each stage's keys, which are all that its DVC stage depends on."""
    from simon.workflow.prepare import prepare

    adopt_pulled(root)
    targets = Targets(Plan(root))
    unfinished = [part for stage in STAGES for part in _unfinished(targets, stage)]
    has_profile = "SNAKEMAKE_PROFILE" in os.environ  # It may send the jobs to a cluster.
    # The first stages download for hours and need no GPU. Only Snakemake knows whether one is wanted.
    if (has_profile or local_gpus()) and any(artifact.inputs for artifact in unfinished):
        run_snakemake(root, "check_gpu")
    prepare(root, unfinished, runs_here=not has_profile)
    keys = {stage: [artifact.key for artifact in targets.needs(f"study_{stage}")] for stage in STAGES}
    keys |= {
        stage: [each.key for each in targets.publications(name)] for stage, (name, _) in _PUBLISHING.items()
    }
    for stage, listed in keys.items():
        write_json(root / TRACKED / "plan" / f"{stage}.json", listed)
    write_json(root / PULLED_RECEIPTS, dict(sorted(targets.plan.receipts.entries.items())))


def track(root: Path, stage: str) -> None:
    """Have Snakemake build one stage, and link it into DVC's output."""
    if stage not in (stages := ["plan", *STAGES, *_PUBLISHING]):
        raise SimonError(f"There is no stage {stage!r}. {suggestion(stage, stages)}")
    adopt_pulled(root)
    if stage in _PUBLISHING:
        target, folder_name = _PUBLISHING[stage]
        run_snakemake(root, target)
        (root / folder_name).mkdir(exist_ok=True)
        if stage == "paper" and not (root / "results/leaderboard.csv").exists():
            (root / "results/leaderboard.csv").touch()  # it is left out, and DVC insists on its outputs
        return
    targets = Targets(Plan(root))
    if _unfinished(targets, stage):
        run_snakemake(root, f"study_{stage}")
    folder = root / TRACKED / stage
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for artifact in targets.needs(f"study_{stage}"):
        if artifact.is_finished(root):
            read_record(root / artifact.path, hashing="all")
            _link_tree(root, root / artifact.path, folder / artifact.key)


def _unfinished(targets: Targets, stage: str) -> list[Artifact]:
    root = targets.plan.root
    # A clone has no photographs, and should not need them unless a result does.
    if stage in UNSHIPPED and not all(source.files(root) for source in targets.plan.stimuli.sources.values()):
        return [part for part in unbuilt(root, targets.needs("study")).values() if part.stage == stage]
    return list(unbuilt(root, targets.needs(f"study_{stage}")).values())


def end_with_dvc() -> None:
    """DVC dies of SIGTERM without telling the command of its stage, which must therefore watch for that."""
    if "DVC_STAGE" in os.environ:
        end_with_starter()


def run_snakemake(root: Path, *targets: str) -> None:
    """Run Snakemake. Ctrl-C or SIGTERM stops its jobs, and raises KeyboardInterrupt once they have ended."""
    cores = os.environ.get("SIMON_CORES") or str(processors())
    command = [sys.executable, "-m", "simon.workflow.snakemake_main", *targets, "--cores", cores]
    with _deferring_stops() as signals:
        snakemake = subprocess.Popen(command, cwd=root)
        while not signals and snakemake.poll() is None:
            time.sleep(POLL_SECONDS)
        # After SIGTERM, Snakemake would let its jobs finish. After SIGINT it cancels those on a cluster,
        # and waits for the local ones. Ctrl-C has sent it that already.
        if signal.SIGTERM in signals:
            snakemake.send_signal(signal.SIGINT)
        while snakemake.poll() is None:
            stop_workers(snakemake.pid)
            time.sleep(POLL_SECONDS)
    if signals:
        raise KeyboardInterrupt
    if snakemake.returncode:
        raise SystemExit(1)


@contextmanager
def _deferring_stops() -> Iterator[list[int]]:
    """Yield a list that collects SIGINT and SIGTERM, which meanwhile do nothing else."""
    received: list[int] = []
    handlers_before = {
        kind: signal.signal(kind, lambda number, _: received.append(number))
        for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for kind, handler in handlers_before.items():
            signal.signal(kind, handler)


def _link_tree(root: Path, source: Path, destination: Path) -> None:
    aside = root / "data/.partial" / f"link-{uuid.uuid4().hex}"
    shutil.copytree(source, aside, copy_function=os.link, ignore=shutil.ignore_patterns(DONE))
    # DVC makes its files read-only, which Snakemake refuses in an output, and gives twins one inode.
    shutil.copyfile(source / DONE, aside / DONE)
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        aside.replace(destination)
    except OSError:  # another process was first
        shutil.rmtree(aside)
