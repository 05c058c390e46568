"""`simon verify`: hashes every artifact, and mends or rebuilds the damaged ones where that loses nothing."""

import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from simon.artifacts.artifact import Artifact, recipes_to_json, with_ancestors
from simon.artifacts.records import DONE, DONE_COPY, DamagedError, intact_records, read_record, restore_record
from simon.workflow.inventory import Inventory, record_name, stored_folders
from simon.workflow.orders import JOBS, write_order
from simon.workflow.prune import SET_ASIDE, planned_artifacts
from simon.workflow.targets import Targets
from simon.workflow.tracking import TRACKED, run_snakemake
from simon.workflow.workspace_lock import workspace_lock


def verify(targets: Targets, repair: bool) -> bool:
    """Return whether all is sound afterwards."""
    root = targets.plan.root
    with workspace_lock(root):
        if repair:
            _bring_back(root)
        folders = stored_folders(root)
        with ThreadPoolExecutor(4) as pool:
            causes = dict(zip(folders, pool.map(_damage, folders), strict=True))
        damaged = [folder for folder, cause in causes.items() if cause]
        for folder in damaged:
            print(f"{folder.relative_to(root)}: {causes[folder]}.")
        advice = " `simon verify --repair` mends them where it can." if damaged and not repair else ""
        print(f"{len(damaged):,} of {len(folders):,} artifacts are damaged.{advice}", flush=True)
        if not repair:
            for folder in _only_copies(root):
                print(f"{folder.relative_to(root)} was set aside, and nothing has taken its place.")
            return not damaged
        for folder in folders:
            if folder not in damaged and not (folder / DONE).exists():
                restore_record(folder, DONE_COPY)
        files, is_mended = _repair(targets, damaged) if damaged else ([], True)
    if files:
        run_snakemake(root, *files)
    return is_mended


def _damage(folder: Path) -> str | None:
    try:
        read_record(folder, record_name(folder), hashing="all")
    except DamagedError as error:
        return error.cause
    return None


def _only_copies(root: Path) -> list[Path]:
    return [
        folder for folder in sorted(root.glob(f"{SET_ASIDE}/*-*-*")) if not _home_of(root, folder).exists()
    ]


def _home_of(root: Path, set_aside: Path) -> Path:
    stage, key, _ = set_aside.name.split("-", 2)
    return root / "data" / stage / key


def _bring_back(root: Path) -> None:
    """Return whole arrays that an earlier repair set aside for a damaged record alone."""
    for folder in _only_copies(root):
        home = _home_of(root, folder)
        if not home.exists() and intact_records(folder, home.name):
            home.parent.mkdir(exist_ok=True)
            folder.rename(home)


def _repair(targets: Targets, damaged: list[Path]) -> tuple[list[str], bool]:
    """Return the files for Snakemake to build, and whether every damaged artifact was dealt with."""
    root, records = targets.plan.root, {folder: intact_records(folder, folder.name) for folder in damaged}
    for folder in damaged:
        if len(records[folder]) == 1:
            restore_record(folder, records.pop(folder)[0])
            print(f"{folder.relative_to(root)}: its files are whole, and its record is restored.")
    if not records:
        return [], True

    planned, files, is_mended = with_ancestors(planned_artifacts(targets)), [], True
    inventory = Inventory(targets.plan, planned.values(), damaged={folder.name for folder in records})
    for folder, intact in records.items():
        if inventory.can_be_rebuilt(folder.name):
            _set_aside(root, folder)
            files += [_order(root, planned[folder.name])] if folder.name in planned else []
        elif intact:  # both copies vouch for the files, and differ only in a note
            restore_record(folder, intact[0])
            print(f"{folder.relative_to(root)}: its files are whole, and its record is restored.")
        else:
            is_mended = False
            print(
                f"{folder.relative_to(root)} is left as it is, since the inputs here cannot rebuild it. "
                "Put them back, or restore it with `dvc checkout` or from a backup."
            )
    if files:
        print(
            f"Building the {len(files):,} that a target needs. The damaged ones are in {SET_ASIDE}/.",
            flush=True,
        )
    return files, is_mended


def _set_aside(root: Path, folder: Path) -> None:
    (root / SET_ASIDE).mkdir(exist_ok=True)
    folder.rename(root / SET_ASIDE / f"{folder.parent.name}-{folder.name}-{uuid.uuid4().hex[:6]}")
    # DVC's link is often the same damaged file.
    if (tracked := root / TRACKED / folder.parent.name / folder.name).exists() and _damage(tracked):
        shutil.rmtree(tracked)


def _order(root: Path, artifact: Artifact) -> str:
    """Write the order that builds an artifact, and return the file to ask Snakemake for."""
    write_order(root, artifact.key, recipes_to_json([artifact]))
    file = f"{JOBS}/{artifact.key}/trained" if artifact.stage == "runs" else artifact.done
    (root / file).unlink(missing_ok=True)  # the mark of an earlier repair
    return file
