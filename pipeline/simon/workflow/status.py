"""What `simon status` prints: what is built, stale or missing, and why."""

import json
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from simon.artifacts.artifact import Artifact, unbuilt, with_ancestors
from simon.artifacts.records import DONE, DamagedError, read_record
from simon.core.errors import MissingInputError, SimonError, join_names
from simon.core.files import read_json
from simon.results.publication import Publication
from simon.results.result_files import Result
from simon.stages import STAGES
from simon.stages.runs.departures import flattened
from simon.workflow.inventory import stored_folders
from simon.workflow.targets import Targets

# Artifacts that differ in these are of other things, and not earlier versions of one.
_IDENTITY = ("subject", "training_subjects", "view", "fold")


def _changes(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    before, now = flattened(before), flattened(now)
    return [
        f"{name} ({json.dumps(before.get(name))} before, {json.dumps(now.get(name))} now)"
        for name in {**before, **now}
        if before.get(name) != now.get(name)
    ]


class _Status:
    def __init__(self, root: Path) -> None:
        self.root, self._folders = root, cache(lambda: stored_folders(root))
        self.records = cache(self._records)

    def _records(self, stage: str) -> list[dict[str, Any]]:
        records = []
        for folder in self._folders():
            with suppress(SimonError):
                records += [read_record(folder, only=DONE)] if folder.parent.name == stage else []
        return records

    def of_artifact(self, artifact: Artifact) -> tuple[str, str]:
        """Its state, and the cause."""
        if artifact.is_finished(self.root):
            try:
                read_record(self.root / artifact.path, hashing="none")
            except DamagedError as error:
                return "damaged", error.cause
            return "built", ""
        if (self.root / "data/.partial" / f"{artifact.stage}-{artifact.key}").exists():
            return "missing", "it was begun, and will go on from there"
        differences = [self._differences(artifact, record) for record in self.records(artifact.stage)]
        if not (found := [each for each in differences if each]):
            return "missing", "never built"
        nearest = min(found, key=len)
        return "stale", f"the nearest one that is built differs in {join_names(nearest)}"

    def _differences(self, artifact: Artifact, record: dict[str, Any]) -> list[str]:
        theirs, ours = record["recipe"], artifact.recipe
        is_other = any(theirs["settings"].get(name) != ours["settings"].get(name) for name in _IDENTITY)
        names = [source.name for source in artifact.sources.values()]
        if is_other or (names and record["sources"] != names):
            return []
        inputs = [
            f"the files of {artifact.sources[name].path}"
            if name in artifact.sources
            else f"its {_kind(artifact, name)}"
            for name, key in ours["inputs"].items()
            if theirs["inputs"].get(name) != key
        ]
        upgraded = ["the version of this stage's code"] * (theirs["revision"] != ours["revision"])
        return [*_changes(theirs["settings"], ours["settings"]), *dict.fromkeys(inputs), *upgraded]

    def of_publication(self, publication: Publication) -> tuple[str, str]:
        if not (path := self.root / publication.files[0]).exists():
            return "missing", ""
        try:
            if publication.is_current(self.root):
                return "current", ""
        except DamagedError as error:
            return "stale", str(error)
        if isinstance(publication, Result):
            with suppress(SimonError, KeyError, TypeError):
                if changes := _changes(read_json(path)["settings"], publication.context["settings"]):
                    return "stale", f"it differs in {join_names(changes)}"
        if stages := list(
            dict.fromkeys(part.stage for part in unbuilt(self.root, publication.needs).values())
        ):
            return "stale", f"it needs new {join_names(stages, most=9)}"
        return "stale", "it was written for other settings, inputs or code, or was edited"


def _kind(artifact: Artifact, name: str) -> str:
    return artifact.inputs[name].stage if name in artifact.inputs else name


def _default_targets(targets: Targets, orphans: dict[str, str]) -> list[str]:
    """Return `all` or, where a subject lacks a file, those of its results that can be planned."""
    with suppress(MissingInputError):
        targets.publications("all")
        return ["all"]
    names = []
    for protocol, subject in targets.plan.results():
        try:
            targets.publications(name := f"results/{protocol}/{subject}.json")
            names.append(name)
        except MissingInputError as error:
            orphans[name] = str(error)
    return names


def status(targets: Targets, names: list[str]) -> str:
    """Of the targets or, by default, of `all` and every other result that is on disk."""
    root, orphans = targets.plan.root, dict[str, str]()
    if not names:
        names, orphans = targets.on_disk()
        names = [*_default_targets(targets, orphans), *names]
    state = _Status(root)
    wanted = [artifact for name in names for artifact in targets.needs(name)]
    missing = unbuilt(root, wanted)
    needed = [
        part for part in with_ancestors(wanted).values() if part.key in missing or part.is_finished(root)
    ]
    lines = ["Artifacts"]
    for stage in STAGES:
        if found := Counter(state.of_artifact(part) for part in needed if part.stage == stage):
            counts = Counter(word for word, _ in found.elements())
            lines.append(
                f"  {stage:<12}{', '.join(f'{count:,} {word}' for word, count in sorted(counts.items()))}"
            )
            causes = [f"{count:,} {word}: {cause}" for (word, cause), count in found.most_common() if cause]
            lines += [f"  {'':<14}{cause}" for cause in causes[:5] if not cause.endswith("never built")]
    lines.append("Results")
    for publication in {
        each.files[0]: each for name in names for each in targets.publications(name)
    }.values():
        word, cause = state.of_publication(publication)
        lines.append(f"  {word:<11}{publication.files[0]}{': ' * bool(cause)}{cause}")
    return "\n".join([*lines, *(f"  no target  {name}: {cause}" for name, cause in orphans.items())])
