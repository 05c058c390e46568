"""Groups the runs that are missing into jobs, so that each job loads its training EEG once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from simon.artifacts.artifact import Artifact
from simon.core.files import digest
from simon.stages.runs import RunKind
from simon.stages.runs.inputs import RunInputs


class RunJob(NamedTuple):
    key: str
    runs: list[Artifact]


def group_runs(runs: Iterable[Artifact]) -> dict[str, RunJob]:
    """Return each run's job, by the run's key."""
    groups: dict[object, dict[str, Artifact]] = defaultdict(dict)
    for run in runs:
        # Runs of different depths stay apart, so that no job waits for itself.
        groups[_depth(run), _training_eeg(run)][run.key] = run
    jobs = {}
    for group in groups.values():
        job = RunJob(digest(sorted(group)), sorted(group.values(), key=_loading_order))
        for key in group:
            jobs[key] = job
    return jobs


def _depth(run: Artifact) -> int:
    """Return the length of the longest chain of runs that this one is made from."""
    earlier_runs = [upstream for upstream in run.inputs.values() if upstream.stage == run.stage]
    return max((_depth(earlier) + 1 for earlier in earlier_runs), default=0)


def _training_eeg(run: Artifact) -> tuple[str, ...]:
    if run.kind != RunKind.TRAINED:
        return ()
    return tuple(epochs.key for epochs in RunInputs(run).training_epochs)


def _loading_order(run: Artifact) -> tuple[str, str]:
    """Sort runs that read the same channels and times together, since only the last EEG stays loaded."""
    return str([run.settings.get("channels"), run.settings.get("window")]), run.key
