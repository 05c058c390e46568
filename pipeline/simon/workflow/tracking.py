"""DVC's side: it stores hard links of the artifacts that the current settings need.

DVC never owns data/<stage>/, because `dvc exp run` deletes whatever else it finds in its outputs.
"""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from simon.artifacts.artifact import PARTIAL, Artifact, unbuilt
from simon.artifacts.receipts import PULLED_RECEIPTS
from simon.artifacts.records import DONE, read_record
from simon.core.cards import local_gpus
from simon.core.errors import SimonError, suggestion
from simon.core.files import write_json
from simon.stages import STAGES
from simon.stages.plan import Plan
from simon.workflow.dvc_file import KEYS, PLANNED, PLANNED_COPIES, TRACKED
from simon.workflow.lifetime import end_with_starter
from simon.workflow.snakemake_process import run_snakemake
from simon.workflow.targets import Targets

# The DVC stages that write files under results/, with the Snakemake target of each.
_PUBLISHING = {"results": "all", "paper": "study"}


def adopt_pulled(root: Path) -> None:
    """Link whole artifacts that `dvc pull` or `dvc checkout` brought to where plans look for them."""
    for done in root.glob(f"{TRACKED}/*/*/{DONE}"):
        destination = root / "data" / done.parent.relative_to(root / TRACKED)
        if not (destination / DONE).exists():
            with suppress(SimonError):  # The pull may have been cut short.
                read_record(done.parent, hashing="all")
                _link_tree(root, done.parent, destination)


def write_plan(root: Path) -> None:
    """Write the list of each DVC stage's keys. A stage runs when its list changes."""
    from simon.workflow.prepare import prepare

    adopt_pulled(root)
    targets = Targets(Plan(root))
    unfinished = [artifact for stage in STAGES for artifact in _unfinished(targets, stage)]
    has_profile = "SNAKEMAKE_PROFILE" in os.environ  # It may send the jobs to a cluster.
    # The first stages download for hours and need no GPU. Only Snakemake knows whether one is wanted.
    if (has_profile or local_gpus()) and any(STAGES[artifact.stage].uses_device for artifact in unfinished):
        run_snakemake(root, "check_gpu")
    prepare(root, unfinished, runs_here=not has_profile)

    keys = {stage: [artifact.key for artifact in targets.needs(f"study_{stage}")] for stage in STAGES}
    for stage, target in _PUBLISHING.items():
        keys[stage] = [publication.key for publication in targets.publications(target)]
    for stage, keys_of_stage in keys.items():
        for folder in (PLANNED, PLANNED_COPIES):
            write_json(root / folder / f"{stage}.json", keys_of_stage)
    write_json(root / PULLED_RECEIPTS, dict(sorted(targets.plan.receipts.entries.items())))


def track(root: Path, stage: str) -> None:
    """Carry out one stage of dvc.yaml."""
    choices = ["plan", *STAGES, *_PUBLISHING]
    if stage not in choices:
        raise SimonError(f"There is no stage {stage!r}. {suggestion(stage, choices)}")
    if stage == "plan":
        write_plan(root)
    elif stage in STAGES:
        _track_artifacts(root, stage)
    else:
        _track_publications(root, stage)


def _track_publications(root: Path, stage: str) -> None:
    """Have Snakemake write the stage's files under results/."""
    run_snakemake(root, _PUBLISHING[stage])
    # DVC insists on its outputs, even where the study has none of these.
    if stage == "results":
        (root / "results/inter").mkdir(exist_ok=True)
    else:
        (root / "results/paper").mkdir(exist_ok=True)
        if not (root / "results/leaderboard.csv").exists():
            (root / "results/leaderboard.csv").touch()


def _track_artifacts(root: Path, stage: str) -> None:
    """Have Snakemake build the stage's artifacts, and link them into DVC's output."""
    adopt_pulled(root)
    targets = Targets(Plan(root))
    if _unfinished(targets, stage):
        run_snakemake(root, f"study_{stage}")
    folder = root / TRACKED / stage
    shutil.rmtree(folder, ignore_errors=True)
    artifacts = targets.needs(f"study_{stage}")
    write_json(folder / KEYS, [artifact.key for artifact in artifacts])
    for artifact in artifacts:
        if artifact.is_finished(root):
            read_record(root / artifact.path, hashing="all")
            _link_tree(root, root / artifact.path, folder / artifact.key)


def _unfinished(targets: Targets, stage: str) -> list[Artifact]:
    """Return all that must be built for one stage of dvc.yaml."""
    root = targets.plan.root
    if STAGES[stage].shows_photographs:
        has_photographs = all(source.files(root) for source in targets.plan.stimuli.sources.values())
        if not has_photographs:  # A clone should not need them unless a result does.
            needed_by_results = unbuilt(root, targets.needs("study")).values()
            return [artifact for artifact in needed_by_results if artifact.stage == stage]
    return list(unbuilt(root, targets.needs(f"study_{stage}")).values())


def end_with_dvc() -> None:
    """End this process when DVC ends. DVC dies of SIGTERM without telling the command of its stage."""
    if "DVC_STAGE" in os.environ:
        end_with_starter()


def _link_tree(root: Path, source: Path, destination: Path) -> None:
    aside = root / PARTIAL / f"link-{uuid.uuid4().hex}"
    shutil.copytree(source, aside, copy_function=os.link, ignore=shutil.ignore_patterns(DONE))
    # DVC makes its files read-only, which Snakemake refuses in an output, and gives twins one inode.
    shutil.copyfile(source / DONE, aside / DONE)
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        aside.replace(destination)
    except OSError:  # Another process was first.
        shutil.rmtree(aside)
