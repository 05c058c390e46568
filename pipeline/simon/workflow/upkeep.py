"""`simon verify` and `simon prune`. Neither looks anywhere but in the folders that stages write."""

import re
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from simon.artifact import REVISIONS, Artifact, build_order, with_ancestors
from simon.errors import SimonError
from simon.records import DONE, DONE_COPY, DamagedError, read_record
from simon.workflow.forecast import size_text
from simon.workflow.orders import JOBS, write_order
from simon.workflow.targets import Targets
from simon.workflow.tracking import TRACKED, run_snakemake
from simon.workflow.turns import only_run

_SET_ASIDE = "data/.damaged"


def stored_folders(root: Path, within: str = "data") -> list[Path]:
    found = (path for stage in REVISIONS for path in sorted(root.glob(f"{within}/{stage}/*")))
    return [
        path
        for path in found
        if re.fullmatch("[0-9a-f]{16}", path.name) and path.is_dir() and any(path.iterdir())
    ]


def _needed(targets: Targets) -> dict[str, Artifact]:
    """Behind the paper, any stage's name, any method's results, and whatever else is in results/."""
    plan = targets.plan
    wanted = [part for name in ("paper", *REVISIONS, *targets.on_disk()[0]) for part in targets.needs(name)]
    for name in plan.params.methods:
        with suppress(SimonError):  # a method that does not fit the settings needs nothing
            wanted += plan.variant(name).stage("runs")
    return with_ancestors(wanted)


def _damage(folder: Path) -> str | None:
    try:
        # Snakemake may have deleted done.json, which the next job restores.
        read_record(folder, DONE if (folder / DONE).exists() else DONE_COPY, hashing="all")
    except DamagedError as error:
        return error.cause
    return None


def verify(targets: Targets, repair: bool) -> bool:
    """Hashes every file. Returns whether all is sound afterwards."""
    root = targets.plan.root
    with only_run(root):
        folders = stored_folders(root)
        with ThreadPoolExecutor(4) as pool:
            damaged = {
                folder: cause
                for folder, cause in zip(folders, pool.map(_damage, folders), strict=True)
                if cause
            }
        for folder, cause in damaged.items():
            print(f"{folder.relative_to(root)}: {cause}.")
        advice = " `simon verify --repair` builds them again." * (bool(damaged) and not repair)
        print(f"{len(damaged):,} of {len(folders):,} artifacts are damaged.{advice}", flush=True)
        if not damaged or not repair:
            return not damaged
        needed, files = _needed(targets), []
        for folder in damaged:
            # Kept, since its inputs may be gone. DVC's link is the same damaged file.
            (root / _SET_ASIDE).mkdir(exist_ok=True)
            folder.rename(root / _SET_ASIDE / f"{folder.parent.name}-{folder.name}-{uuid.uuid4().hex[:6]}")
            if (tracked := root / TRACKED / folder.parent.name / folder.name).exists() and _damage(tracked):
                shutil.rmtree(tracked)
            if artifact := needed.get(folder.name):
                write_order(root, artifact.key, build_order([artifact]))
                files.append(f"{JOBS}/{artifact.key}/trained" if artifact.stage == "runs" else artifact.done)
        for file in files:
            (root / file).unlink(missing_ok=True)  # the mark of an earlier repair
        print(f"They are now in {_SET_ASIDE}/. Building the {len(files):,} that a target needs.", flush=True)
    if files:
        run_snakemake(root, *files)
    return True


def prune(targets: Targets, delete: bool) -> None:
    root = targets.plan.root
    with only_run(root):
        # What DVC tracks would only come back.
        kept = _needed(targets).keys() | {folder.name for folder in stored_folders(root, TRACKED)}
        partial = [path for path in sorted(root.glob("data/.partial/*")) if path.name[-16:] not in kept]
        spare = [folder for folder in stored_folders(root) if folder.name not in kept]
        spare = [
            path
            for path in (*spare, *partial, *sorted(root.glob(f"{_SET_ASIDE}/*")))
            if not path.is_symlink()
        ]
        size = cache(lambda folder: sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file()))
        for folder in spare:
            print(f"{folder.relative_to(root)}  {size_text(size(folder))}")
        total = f"{len(spare):,} folders of {size_text(sum(map(size, spare)))} that no current target needs"
        for folder in spare if delete else ():
            # Renamed first, so that a kill cannot leave half an artifact.
            (root / "data/.partial").mkdir(exist_ok=True)
            shutil.rmtree(folder.rename(root / "data/.partial" / f"pruned-{uuid.uuid4().hex}"))
        print(
            f"Deleted {total}."
            if delete
            else f"{total}." + " `simon prune --delete` deletes them." * bool(spare)
        )
