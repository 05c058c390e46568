"""What each name that users can ask for stands for."""

import re
from collections.abc import Collection
from functools import cache, cached_property
from typing import cast

from simon.artifacts.artifact import KEY_PATTERN, Artifact, with_ancestors
from simon.config.settings import Protocol
from simon.core.errors import SimonError, suggestion
from simon.core.schema import NAME_PATTERN
from simon.results.exhibits import LEADERBOARD, REPORT, Exhibit, Report
from simon.results.paper import Paper
from simon.results.publication import Publication
from simon.results.result_files import SUMMARY, Result, Summary, plan_result, plan_summary
from simon.stages import STAGES
from simon.stages.plan import Plan

# These are the patterns of the wildcards in Snakemake's rules.
WILDCARDS = {
    "key": KEY_PATTERN,
    "part": r"\d+-of-\d+",
    "method": f"(?:{NAME_PATTERN}/)?",
    "protocol": "intra|inter",
    "subject": NAME_PATTERN,
    "table": f"(?!figure-|{LEADERBOARD}\\.){NAME_PATTERN}",
    "figure": f"figure-{NAME_PATTERN}",
}
# A name such as `paper_mattes` stands for one stage's artifacts among all that a larger target needs.
_STAGE_WITHIN = {f"{whole}_{stage}": (whole, stage) for whole in ("study", "paper") for stage in STAGES}
STAGE_TARGETS = [*STAGES, *_STAGE_WITHIN]
PUBLICATIONS: dict[str, type[Publication]] = {
    kind.__name__: kind for kind in (Result, Summary, Exhibit, Report)
}
_RESULT = re.compile(r"results/({method})({protocol})/({subject})\.json".format(**WILDCARDS))
_EXHIBIT = re.compile(rf"results/paper/({NAME_PATTERN})\.(?:csv|tex|png|pdf)")
_LEADERBOARD_FILES = (f"results/{LEADERBOARD}.csv", f"results/{LEADERBOARD}.tex")
_REPORT_NAMES = ("report_page", REPORT)
_EXAMPLES = [
    "all",
    "study",
    "paper",
    "results/intra/sub-01.json",
    "results/paper/table-1.csv",
    REPORT,
    *STAGES,
]


def is_published_name(file: str) -> bool:
    """Return whether a file has a name that some settings would write."""
    if file in (SUMMARY, REPORT, *_LEADERBOARD_FILES):
        return True
    return bool(_RESULT.fullmatch(file) or _EXHIBIT.fullmatch(file))


class UnknownTargetError(SimonError):
    """The name is not one of ours, though Snakemake may know it."""


class Targets:
    """Turns a target's name into the files that it publishes and the artifacts that it needs.

    `study` is what `dvc repro` builds. It is the paper, unless the recordings are a lab's own.
    """

    def __init__(self, plan: Plan, asked_for: Collection[str] = ()) -> None:
        self.plan = plan
        self.paper = Paper(plan)
        # Both write the one report, so a command that asks for the paper gets the paper's.
        is_whole = plan.dataset.is_benchmark or plan.settings.whole_paper or "paper" in asked_for
        self.study = self.paper if is_whole else Paper(plan, is_whole=False)
        self._stored = cache(self._stored_artifacts)

    def publications(self, target: str) -> list[Publication]:
        """Return what the target writes under results/."""
        if match := _RESULT.fullmatch(target):
            method_folder, protocol, subject = match.groups()
            plan = self.plan.variant(method_folder.removesuffix("/") or None)
            return [plan_result(plan, cast(Protocol, protocol), subject)]
        if match := _EXHIBIT.fullmatch(target):
            return [self.paper.exhibit(match[1])]
        if target in (LEADERBOARD, *_LEADERBOARD_FILES):
            return [self.paper.exhibit(LEADERBOARD)]
        if target in ("summary", SUMMARY):
            return [self._summary]
        if target == "all":
            return [*self._summary.results, self._summary]
        if target in _REPORT_NAMES:
            return [self.study.report]
        if target in ("paper", "study"):
            chosen = self.paper if target == "paper" else self.study
            return [*self.publications("all"), *chosen.exhibits, chosen.report]
        if target in STAGE_TARGETS:
            return []
        raise UnknownTargetError(f"There is no target {target!r}. {suggestion(target, _EXAMPLES)}")

    def needs(self, target: str) -> list[Artifact]:
        """Return the artifacts that the target reads, without those that they are made from."""
        if target in STAGES:
            return self.plan.stage(target)
        if target in _STAGE_WITHIN:
            whole, stage = _STAGE_WITHIN[target]
            return [artifact for artifact in self._stored(whole) if artifact.stage == stage]
        if target in _REPORT_NAMES:
            return [artifact for exhibit in self.study.exhibits for artifact in exhibit.needs]
        return [artifact for publication in self.publications(target) for artifact in publication.needs]

    def on_disk(self) -> tuple[list[str], dict[str, str]]:
        """Return the files under results/ that a target writes; and the others, each with why none does."""
        names = []
        orphans = {}
        for path in sorted(self.plan.root.glob("results/**/*.*")):
            if path.suffix not in (".json", ".csv", ".html") or path.stat().st_size == 0:
                continue
            name = path.relative_to(self.plan.root).as_posix()
            try:
                self.publications(name)
            except SimonError as error:
                orphans[name] = str(error)
            else:
                names.append(name)
        return names, orphans

    def _stored_artifacts(self, target: str) -> list[Artifact]:
        return [artifact for artifact in with_ancestors(self.needs(target)).values() if artifact.stored]

    @cached_property
    def _summary(self) -> Summary:
        return plan_summary(self.plan)
