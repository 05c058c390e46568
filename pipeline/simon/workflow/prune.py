"""`simon prune`: deletes only what no target or result needs, and what could be built again."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from simon.artifacts.artifact import PARTIAL, Artifact, with_ancestors
from simon.artifacts.records import IMAGES
from simon.artifacts.reuse.donors import same_work
from simon.core.errors import SimonError
from simon.core.files import read_json
from simon.core.plugins.source import UnreadablePluginError
from simon.results.publication import recorded_artifacts
from simon.stages import STAGES
from simon.workflow.dvc_file import TRACKED
from simon.workflow.forecast import size_text
from simon.workflow.inventory import Inventory, stored_folders
from simon.workflow.set_aside import list_set_aside
from simon.workflow.targets import Targets, is_published_name
from simon.workflow.workspace_lock import workspace_lock


def prune(targets: Targets, delete: bool) -> None:
    root = targets.plan.root
    with workspace_lock(root):
        try:
            spare, irreplaceable = _sort_out(targets)
        except SimonError as error:
            raise SimonError(f"{error}\nWhat is needed cannot be told, so nothing was deleted.") from None
        sizes = {folder: _size(folder) for folder in (*spare, *irreplaceable)}
        for folder in spare:
            print(f"{folder.relative_to(root)}  {size_text(sizes[folder])}")
        total = f"{len(spare):,} folders of {size_text(sum(sizes[folder] for folder in spare))}"
        if delete:
            for folder in spare:
                _delete(root, folder)
            print(f"Deleted {total} that no target or result needs.")
        else:
            advice = " `simon prune --delete` deletes them." if spare else ""
            print(f"{total} that no target or result needs.{advice}")
        if irreplaceable:
            print("These are kept only because the inputs that are here cannot rebuild them:")
            for folder in irreplaceable:
                print(f"  {folder.relative_to(root)}  {size_text(sizes[folder])}")


def planned_artifacts(targets: Targets) -> list[Artifact]:
    """Return those of the paper, each stage's name, each method's results and the results on disk."""
    plan = targets.plan
    files_on_disk, _ = targets.on_disk()
    planned = [artifact for name in ("paper", *STAGES, *files_on_disk) for artifact in targets.needs(name)]
    for method in plan.params.methods:
        try:
            planned += plan.variant(method).stage("runs")
        except UnreadablePluginError:  # Its artifacts would seem unneeded, and be deleted.
            raise
        except SimonError:  # A method that does not fit the settings needs nothing.
            continue
    return planned


def _sort_out(targets: Targets) -> tuple[list[Path], list[Path]]:
    """Return the folders that nothing needs: those that can be deleted, and those that cannot be rebuilt."""
    root = targets.plan.root
    planned = planned_artifacts(targets)
    inventory = Inventory(targets.plan, planned)
    needed = _needed_keys(targets, inventory, planned) | _donor_keys(inventory, planned)

    can_be_deleted: dict[Path, bool] = {}
    for folder in sorted(root.glob(f"{PARTIAL}/*")):
        key = folder.name.rpartition("-")[2]
        if key not in needed:
            can_be_deleted[folder] = True
    for key, folder in inventory.folders.items():
        if key not in needed:
            can_be_deleted[folder] = inventory.can_be_rebuilt(key)
    for moved in list_set_aside(root):
        is_replaced = moved.key in inventory.folders and moved.key not in inventory.unreadable
        can_be_deleted[moved.folder] = is_replaced or inventory.can_be_rebuilt(moved.key)

    folders = [folder for folder in can_be_deleted if not folder.is_symlink()]
    spare = [folder for folder in folders if can_be_deleted[folder]]
    irreplaceable = [folder for folder in folders if not can_be_deleted[folder]]
    return spare, irreplaceable


def _needed_keys(targets: Targets, inventory: Inventory, planned: list[Artifact]) -> set[str]:
    root = targets.plan.root
    behind_results = inventory.lineage(Path(path).name for path in _behind_results(targets))
    if unreadable := behind_results & inventory.unreadable:
        folder = inventory.folders[min(unreadable)].relative_to(root)
        raise SimonError(
            f"The record of {folder}, which a result needs, is damaged. Run `simon verify --repair`."
        )
    # What DVC tracks would only come back.
    tracked = [folder.name for folder in stored_folders(root, TRACKED)]
    return behind_results | inventory.lineage([*(artifact.key for artifact in planned), *tracked])


def _donor_keys(inventory: Inventory, planned: list[Artifact]) -> set[str]:
    """Return the artifacts that may spare the computing of those that are planned and not yet built."""
    keys = set()
    for artifact in with_ancestors(planned).values():
        is_awaited = artifact.stored and not artifact.is_finished(inventory.root)
        if is_awaited and STAGES[artifact.stage].row_depends_on:
            for folder in same_work(inventory.root, artifact):
                keys.add(folder.name)
                if not (folder / IMAGES).exists():  # Only its inputs say what its rows are of.
                    keys |= inventory.lineage([folder.name])
    return keys


def _behind_results(targets: Targets) -> Iterator[str]:
    """Yield the artifacts that the files in results/ were made from, by those files' own records."""
    root = targets.plan.root
    for path in sorted(root.glob("results/**/*.*")):
        name = path.relative_to(root).as_posix()
        if not path.is_file() or not path.stat().st_size:
            continue
        if artifact := _artifact_of_result(path):  # under any name, since results get copied
            yield artifact
        elif (recorded := recorded_artifacts(root, name)) is not None:
            yield from recorded
        elif is_published_name(name) and not _is_current(targets, name):
            raise SimonError(
                f"{name} is not current, and has no record of what it was made from. "
                "Build it again, or move it out of results/."
            )


def _artifact_of_result(path: Path) -> str | None:
    if path.suffix != ".json":
        return None
    with suppress(SimonError):
        content = read_json(path)
        if isinstance(content, dict) and content.get("artifact"):
            return str(content["artifact"])
    return None


def _is_current(targets: Targets, name: str) -> bool:
    with suppress(SimonError):
        return targets.publications(name)[0].is_current(targets.plan.root)
    return False


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())


def _delete(root: Path, folder: Path) -> None:
    """Rename the folder before deleting it, so that a kill cannot leave half an artifact."""
    (root / PARTIAL).mkdir(exist_ok=True)
    shutil.rmtree(folder.rename(root / PARTIAL / f"pruned-{uuid.uuid4().hex}"))
