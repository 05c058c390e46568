"""What `simon status` prints: what is built, stale or missing, and why."""

import json
from collections import Counter
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from simon.artifacts.artifact import Artifact, unbuilt, with_ancestors
from simon.artifacts.records import DamagedError, read_notes, read_record
from simon.artifacts.sources import Source
from simon.core.errors import MissingInputError, SimonError, join_names
from simon.core.files import read_json
from simon.results.departures import flattened
from simon.results.publication import Publication
from simon.results.result_files import Result
from simon.stages import STAGES
from simon.workflow.inventory import stored_folders
from simon.workflow.targets import Targets

# Artifacts that differ in these settings are of other things, and not earlier versions of one.
_IDENTITY = ("subject", "training_subjects", "view", "fold")
_MOST_CAUSES = 5  # that are shown for one stage


class _State(NamedTuple):
    word: str  # such as "built" or "stale"
    cause: str = ""


def status(targets: Targets, names: list[str]) -> str:
    """Describe the named targets or, if there are none, `all` and every other result that is on disk."""
    root = targets.plan.root
    orphans: dict[str, str] = {}
    if not names:
        names, orphans = _default_targets(targets)
    wanted = [artifact for name in names for artifact in targets.needs(name)]
    publications = [publication for name in names for publication in targets.publications(name)]
    lines = ["Artifacts", *_artifact_lines(root, wanted), "Results", *_publication_lines(root, publications)]
    lines += [f"  no target  {name}: {cause}" for name, cause in orphans.items()]
    return "\n".join(lines)


def _default_targets(targets: Targets) -> tuple[list[str], dict[str, str]]:
    """Return `all` and the results on disk; and the files that cannot be planned, each with the reason."""
    on_disk, orphans = targets.on_disk()
    with suppress(MissingInputError):
        targets.publications("all")
        return ["all", *on_disk], orphans
    # A subject lacks a file, so the results of `all` are planned one by one.
    names = []
    for protocol, subject in targets.plan.results():
        name = f"results/{protocol}/{subject}.json"
        try:
            targets.publications(name)
        except MissingInputError as error:
            orphans[name] = str(error)
        else:
            names.append(name)
    return [*names, *on_disk], orphans


def _artifact_lines(root: Path, wanted: list[Artifact]) -> list[str]:
    # What a finished artifact was made from need not exist, so it is not reported as missing.
    to_build = unbuilt(root, wanted)
    artifacts = with_ancestors(wanted).values()
    shown = [artifact for artifact in artifacts if artifact.key in to_build or artifact.is_finished(root)]
    stored = _StoredArtifacts(root)
    lines = []
    for stage in STAGES:
        states = [stored.state_of(artifact) for artifact in shown if artifact.stage == stage]
        if states:
            lines += _stage_lines(stage, states)
    return lines


def _stage_lines(stage: str, states: list[_State]) -> list[str]:
    """Return a line that counts the stage's artifacts by state, and one for each of the commonest causes."""
    counts = Counter(state.word for state in states)
    summary = ", ".join(f"{count:,} {word}" for word, count in sorted(counts.items()))
    lines = [f"  {stage:<12}{summary}"]
    explained = Counter(state for state in states if state.cause)
    for state, count in explained.most_common(_MOST_CAUSES):
        lines.append(f"  {'':<14}{count:,} {state.word}: {state.cause}")
    return lines


class _StoredArtifacts:
    """What a workspace holds. A stage's records are read only if one of its artifacts is missing."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._records = cache(self._read_records)

    def state_of(self, artifact: Artifact) -> _State:
        if artifact.is_finished(self._root):
            try:
                read_record(self._root / artifact.path, hashing="none")
            except DamagedError as error:
                return _State("damaged", error.cause)
            return _State("built")
        if (self._root / artifact.partial_path).exists():
            return _State("missing", "it was begun, and will go on from there")
        earlier = [record for record in self._records(artifact.stage) if _is_version_of(artifact, record)]
        differences = [_differences(artifact, record["recipe"]) for record in earlier]
        nearest = min(filter(None, differences), key=len, default=None)
        if nearest is None:
            return _State("missing")
        return _State("stale", f"the nearest one that is built differs in {join_names(nearest)}")

    @cached_property
    def _folders(self) -> list[Path]:
        return stored_folders(self._root)

    def _read_records(self, stage: str) -> list[dict[str, Any]]:
        records = []
        for folder in self._folders:
            if folder.parent.name == stage:
                with suppress(SimonError):
                    records.append(read_notes(folder))
        return records


def _is_version_of(artifact: Artifact, record: dict[str, Any]) -> bool:
    """Return whether a stored artifact is of the same subject, view, fold and sources as this one."""
    stored_settings = record["recipe"]["settings"]
    if any(stored_settings.get(name) != artifact.settings.get(name) for name in _IDENTITY):
        return False
    source_names = [source.name for source in artifact.sources.values()]
    return not source_names or record["sources"] == source_names


def _differences(artifact: Artifact, earlier_recipe: dict[str, Any]) -> list[str]:
    """Return a phrase for each way in which the artifact differs from an earlier version."""
    differences = _changed_settings(earlier_recipe["settings"], artifact.settings)
    for name, key in artifact.recipe["inputs"].items():
        if earlier_recipe["inputs"].get(name) == key:
            continue
        if name in artifact.plugins and not _used_same_plugin(artifact, name, earlier_recipe):
            continue  # No code was edited, and the setting that names the plug-in is among the differences.
        differences.append(_describe_ingredient(artifact, name))
    if earlier_recipe["revision"] != artifact.revision:
        differences.append("the version of this stage's code")
    return list(dict.fromkeys(differences))


def _used_same_plugin(artifact: Artifact, role: str, earlier_recipe: dict[str, Any]) -> bool:
    """Return whether the earlier settings name the plug-in that the artifact has in this role."""
    quoted_name = json.dumps(artifact.plugins[role].name)
    return quoted_name in json.dumps(earlier_recipe["settings"])


def _describe_ingredient(artifact: Artifact, name: str) -> str:
    """Return the phrase for one of the inputs, sources, plug-ins and weights in the artifact's recipe."""
    if name in artifact.inputs:
        return f"its {artifact.inputs[name].stage}"
    if name in artifact.sources:
        return f"the files of {artifact.sources[name].path}"
    if name in artifact.plugins:
        return f"the code of {artifact.plugins[name].name}"
    if artifact.weights and isinstance(artifact.weights.origin, Source):
        return f"the file {artifact.weights.origin.path}"
    return "its weights"


def _changed_settings(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    before, now = flattened(before), flattened(now)
    return [
        f"{name} ({json.dumps(before.get(name))} before, {json.dumps(now.get(name))} now)"
        for name in before | now
        if before.get(name) != now.get(name)
    ]


def _publication_lines(root: Path, publications: list[Publication]) -> list[str]:
    by_file = {publication.files[0]: publication for publication in publications}
    lines = []
    for file, publication in by_file.items():
        state = _publication_state(root, publication)
        line = f"  {state.word:<11}{file}"
        if state.cause:
            line += f": {state.cause}"
        lines.append(line)
    return lines


def _publication_state(root: Path, publication: Publication) -> _State:
    path = root / publication.files[0]
    if not path.exists():
        return _State("missing")
    try:
        if publication.is_current(root):
            return _State("current")
    except DamagedError as error:
        return _State("stale", str(error))
    if isinstance(publication, Result):
        with suppress(SimonError, KeyError, TypeError):  # An edited file can hold anything.
            if changes := _changed_settings(read_json(path)["settings"], publication.context["settings"]):
                return _State("stale", f"it differs in {join_names(changes)}")
    if to_build := unbuilt(root, publication.needs):
        stages = dict.fromkeys(artifact.stage for artifact in to_build.values())
        return _State("stale", f"it needs new {join_names(stages, most=9)}")
    return _State("stale", "it was written for other settings, inputs or code, or was edited")
