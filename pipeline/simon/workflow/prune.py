"""`simon prune`: deletes only what no target or result needs, and what could be built again."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from simon.artifacts.artifact import Artifact
from simon.config.settings import PROTOCOLS
from simon.core.errors import SimonError
from simon.core.files import read_json
from simon.core.plugins.names import is_plugin
from simon.results.publication import recorded_artifacts
from simon.stages import STAGES
from simon.workflow.forecast import size_text
from simon.workflow.inventory import Inventory, stored_folders
from simon.workflow.targets import Targets, is_ours
from simon.workflow.tracking import TRACKED
from simon.workflow.workspace_lock import workspace_lock

SET_ASIDE = "data/.damaged"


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
    """Return those of the paper, each stage's name, each method's results, and the targets on disk."""
    plan = targets.plan
    wanted = [part for name in ("paper", *STAGES, *targets.on_disk()[0]) for part in targets.needs(name)]
    for name in plan.params.methods:
        for protocol in PROTOCOLS if name in plan.settings.methods else ():
            if is_plugin(encoder := plan.params.settings(name).training(protocol).encoder):
                plan.inputs.encoder(encoder)
        with suppress(SimonError):  # a method that does not fit the settings needs nothing
            wanted += plan.variant(name).stage("runs")
    return wanted


def _sort_out(targets: Targets) -> tuple[list[Path], list[Path]]:
    """Return the folders that nothing needs: those that can be deleted, and those that cannot be rebuilt."""
    root, planned = targets.plan.root, planned_artifacts(targets)
    inventory = Inventory(targets.plan, planned)
    # What DVC tracks would only come back.
    tracked = [folder.name for folder in stored_folders(root, TRACKED)]
    behind_results = inventory.lineage(Path(path).name for path in _behind_results(targets))
    if unreadable := behind_results & inventory.unreadable:
        folder = inventory.folders[min(unreadable)].relative_to(root)
        raise SimonError(
            f"The record of {folder}, which a result needs, is damaged. Run `simon verify --repair`."
        )
    needed = behind_results | inventory.lineage([*(artifact.key for artifact in planned), *tracked])

    spare = [path for path in sorted(root.glob("data/.partial/*")) if path.name[-16:] not in needed]
    irreplaceable: list[Path] = []
    for key, folder in inventory.folders.items():
        if key not in needed:
            (spare if inventory.can_be_rebuilt(key) else irreplaceable).append(folder)
    for folder in sorted(root.glob(f"{SET_ASIDE}/*-*-*")):
        key = folder.name.split("-")[1]
        is_replaced = key in inventory.folders and key not in inventory.unreadable
        (spare if is_replaced or inventory.can_be_rebuilt(key) else irreplaceable).append(folder)
    return [path for path in spare if not path.is_symlink()], [p for p in irreplaceable if not p.is_symlink()]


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
        elif is_ours(name) and not _is_current(targets, name):
            raise SimonError(
                f"{name} is not current, and has no record of what it was made from. "
                "Build it again, or move it out of results/."
            )


def _artifact_of_result(path: Path) -> str | None:
    with suppress(SimonError):
        if path.suffix == ".json" and isinstance(content := read_json(path), dict):
            return str(content.get("artifact", "")) or None
    return None


def _is_current(targets: Targets, name: str) -> bool:
    with suppress(SimonError):
        return targets.publications(name)[0].is_current(targets.plan.root)
    return False


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())


def _delete(root: Path, folder: Path) -> None:
    """It is renamed first, so that a kill cannot leave half an artifact."""
    (root / "data/.partial").mkdir(exist_ok=True)
    shutil.rmtree(folder.rename(root / "data/.partial" / f"pruned-{uuid.uuid4().hex}"))
