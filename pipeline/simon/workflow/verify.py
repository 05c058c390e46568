"""`simon verify`: hashes every artifact, and mends or rebuilds the damaged ones where that loses nothing."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from simon.artifacts.artifact import with_ancestors
from simon.artifacts.records import DONE, DONE_COPY, DamagedError, intact_records, read_record, restore_record
from simon.workflow.dvc_file import TRACKED
from simon.workflow.inventory import Inventory, record_name, stored_folders
from simon.workflow.orders import Orders
from simon.workflow.prune import planned_artifacts
from simon.workflow.set_aside import SET_ASIDE, list_set_aside, set_aside
from simon.workflow.snakemake_process import run_snakemake
from simon.workflow.targets import Targets
from simon.workflow.workspace_lock import workspace_lock


def verify(targets: Targets, repair: bool) -> bool:
    """Return whether all is sound afterwards."""
    root = targets.plan.root
    with workspace_lock(root):
        if not repair:
            return _only_report(root)
        _bring_back_whole_arrays(root)
        damaged = _find_damaged(root, advice="")
        for folder in stored_folders(root):
            if folder not in damaged and not (folder / DONE).exists():
                restore_record(folder, DONE_COPY)
        files_to_build, is_mended = _repair(targets, damaged)
    if files_to_build:
        run_snakemake(root, *files_to_build)
    return is_mended


def _only_report(root: Path) -> bool:
    damaged = _find_damaged(root, advice=" `simon verify --repair` mends them where it can.")
    for moved in list_set_aside(root):
        if not moved.home.exists():
            print(f"{moved.folder.relative_to(root)} was set aside, and nothing has taken its place.")
    return not damaged


def _find_damaged(root: Path, advice: str) -> list[Path]:
    """Hash every artifact, and print what is wrong. The advice is printed if any is damaged."""
    folders = stored_folders(root)
    damaged = []
    with ThreadPoolExecutor(4) as pool:
        for folder, cause in zip(folders, pool.map(_damage, folders), strict=True):
            if cause:
                print(f"{folder.relative_to(root)}: {cause}.")
                damaged.append(folder)
    print(
        f"{len(damaged):,} of {len(folders):,} artifacts are damaged.{advice if damaged else ''}", flush=True
    )
    return damaged


def _damage(folder: Path) -> str | None:
    try:
        read_record(folder, record_name(folder), hashing="all")
    except DamagedError as error:
        return error.cause
    return None


def _bring_back_whole_arrays(root: Path) -> None:
    """Undo an earlier repair that set an artifact aside for a damaged record alone."""
    for moved in list_set_aside(root):
        if not moved.home.exists() and intact_records(moved.folder, moved.key):
            moved.home.parent.mkdir(exist_ok=True)
            moved.folder.rename(moved.home)


def _repair(targets: Targets, damaged: list[Path]) -> tuple[list[str], bool]:
    """Return the files for Snakemake to build, and whether every damaged artifact was dealt with."""
    root = targets.plan.root
    in_doubt: dict[Path, list[str]] = {}  # with the copies of each one's record that are intact
    for folder in damaged:
        intact = intact_records(folder, folder.name)
        if len(intact) == 1:
            _restore(root, folder, intact[0])
        else:
            in_doubt[folder] = intact
    if not in_doubt:
        return [], True

    planned = with_ancestors(planned_artifacts(targets))
    inventory = Inventory(targets.plan, planned.values(), damaged={folder.name for folder in in_doubt})
    orders = Orders(root)
    files = []
    is_mended = True
    for folder, intact in in_doubt.items():
        key = folder.name
        if inventory.can_be_rebuilt(key):
            _remove_damaged(root, folder)
            if key in planned:
                files.append(orders.order_build(key, [planned[key]]))
        elif intact:  # Both copies vouch for the files, and differ only in a note.
            _restore(root, folder, intact[0])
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


def _restore(root: Path, folder: Path, intact_copy: str) -> None:
    restore_record(folder, intact_copy)
    print(f"{folder.relative_to(root)}: its files are whole, and its record is restored.")


def _remove_damaged(root: Path, folder: Path) -> None:
    set_aside(root, folder)
    # DVC's link is often the same damaged file.
    tracked = root / TRACKED / folder.parent.name / folder.name
    if tracked.exists() and _damage(tracked):
        shutil.rmtree(tracked)
