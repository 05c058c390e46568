"""DVC's side: it stores hard links of the artifacts that the current settings need.

DVC never owns data/<stage>/, because `dvc exp run` deletes whatever else it finds in its outputs.
"""

import os
import shutil
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from simon.artifact import DONE, REVISIONS, Artifact, read_record
from simon.errors import SimonError, suggestion
from simon.files import digest, write_json
from simon.inputs.receipts import PULLED_RECEIPTS
from simon.plan import Plan
from simon.workflow.resources import processors
from simon.workflow.results import plan_summary

TRACKED = "data/tracked"
STAGES = [stage for stage in REVISIONS if stage != "trials"]  # no result needs single trials
# They show the photographs, which may not be redistributed, so DVC neither caches nor pushes them.
UNSHIPPED = ("stimuli", "views")


def adopt_pulled(root: Path) -> None:
    """Link whole artifacts that `dvc pull` or `dvc checkout` brought to where plans look for them."""
    for done in root.glob(f"{TRACKED}/*/*/{DONE}"):
        destination = root / "data" / done.parent.relative_to(root / TRACKED)
        if not (destination / DONE).exists():
            with suppress(SimonError):  # a pull that was cut short
                read_record(done.parent)
                _link_tree(root, done.parent, destination)


def write_plan(root: Path) -> None:
    """Write each stage's keys, which are all that its DVC stage depends on."""
    from simon.workflow.prepare import prepare

    adopt_pulled(root)
    plan = Plan(root)
    prepare(root, [part for stage in STAGES for part in _unfinished(plan, stage)])
    for stage in STAGES:
        write_json(
            root / TRACKED / "plan" / f"{stage}.json", [artifact.key for artifact in plan.stage(stage)]
        )
    results = {result.path: digest(result.run.key, result.context) for result in plan_summary(plan).results}
    write_json(root / TRACKED / "plan/results.json", results)
    write_json(root / PULLED_RECEIPTS, dict(sorted(plan.receipts.entries.items())))


def track(root: Path, stage: str) -> None:
    """Have Snakemake build one stage, and link it into DVC's output."""
    if stage not in (*STAGES, "results"):
        raise SimonError(f"There is no stage {stage!r}. {suggestion(stage, ['plan', *STAGES, 'results'])}")
    adopt_pulled(root)
    if stage == "results":
        _snakemake("all")
        (root / "results/inter").mkdir(exist_ok=True)  # one subject alone has no such result
        return
    plan = Plan(root)
    if _unfinished(plan, stage):
        _snakemake(stage)
    folder = root / TRACKED / stage
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for artifact in plan.stage(stage):
        if artifact.is_finished(root):
            read_record(root / artifact.path)
            _link_tree(root, root / artifact.path, folder / artifact.key)


def _unfinished(plan: Plan, stage: str) -> list[Artifact]:
    # A clone has no photographs, and should not need them unless a result does.
    if stage in UNSHIPPED and not all(source.files(plan.root) for source in plan.stimuli.sources.values()):
        return [part for part in _unfinished(plan, "runs") if part.stage == stage]
    return [part for artifact in plan.stage(stage) for part in artifact.to_build(plan.root).values()]


def _snakemake(target: str) -> None:
    cores = os.environ.get("SIMON_CORES") or str(processors())
    if subprocess.run([sys.executable, "-m", "snakemake", target, "--cores", cores]).returncode:
        raise SystemExit(1)


def _link_tree(root: Path, source: Path, destination: Path) -> None:
    aside = root / "data/.partial" / f"link-{uuid.uuid4().hex}"
    shutil.copytree(source, aside, copy_function=os.link)
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        aside.replace(destination)
    except OSError:  # another process was first
        shutil.rmtree(aside)
