"""What each name that users can ask for stands for."""

import re
from collections.abc import Collection
from functools import cache, cached_property

from simon.artifacts.artifact import Artifact, with_ancestors
from simon.core.errors import SimonError, suggestion
from simon.core.schema import NAME_PATTERN
from simon.results.exhibits import LEADERBOARD, REPORT, Exhibit, Report
from simon.results.paper import Paper
from simon.results.publication import Publication
from simon.results.result_files import SUMMARY, Result, Summary, plan_result, plan_summary
from simon.stages import STAGES
from simon.stages.plan import Plan

WILDCARDS = {
    "key": "[0-9a-f]{16}",
    "part": r"\d+-of-\d+",
    "method": f"(?:{NAME_PATTERN}/)?",
    "protocol": "intra|inter",
    "subject": NAME_PATTERN,
    "table": f"(?!figure-|{LEADERBOARD}\\.){NAME_PATTERN}",
    "figure": f"figure-{NAME_PATTERN}",
}
STAGE_TARGETS = [prefix + stage for prefix in ("", "study_", "paper_") for stage in STAGES]
PUBLICATIONS: dict[str, type[Publication]] = {
    kind.__name__: kind for kind in (Result, Summary, Exhibit, Report)
}
_RESULT = re.compile(r"results/({method})({protocol})/({subject})\.json".format(**WILDCARDS))
_EXHIBIT = re.compile(rf"results/paper/({NAME_PATTERN})\.(?:csv|tex|png|pdf)")


def is_ours(file: str) -> bool:
    """Return whether a file has a name that some settings would write."""
    fixed = (SUMMARY, REPORT, f"results/{LEADERBOARD}.csv", f"results/{LEADERBOARD}.tex")
    return bool(_RESULT.fullmatch(file) or _EXHIBIT.fullmatch(file) or file in fixed)


class UnknownTargetError(SimonError):
    """The name is not one of ours, though Snakemake may know it."""


class Targets:
    """`study` is what `dvc repro` builds. It is the paper, unless the recordings are a lab's own."""

    def __init__(self, plan: Plan, asked_for: Collection[str] = ()) -> None:
        self.plan, self.paper = plan, Paper(plan)
        # Both write the one report, so a command that asks for the paper gets the paper's.
        is_whole = plan.dataset.is_benchmark or plan.settings.whole_paper or "paper" in asked_for
        self.study = self.paper if is_whole else Paper(plan, is_whole=False)
        self._stored = cache(self._stored_artifacts)

    def publications(self, target: str) -> list[Publication]:
        if match := _RESULT.fullmatch(target):
            method, protocol, subject = match.groups()
            return [plan_result(self.plan.variant(method.rstrip("/") or None), protocol, subject)]  # type: ignore[arg-type]
        if match := _EXHIBIT.fullmatch(target):
            return [self.paper.exhibit(match[1])]
        if target in (LEADERBOARD, f"results/{LEADERBOARD}.csv", f"results/{LEADERBOARD}.tex"):
            return [self.paper.exhibit(LEADERBOARD)]
        if target in ("summary", SUMMARY):
            return [self._summary]
        if target == "all":
            return [*self._summary.results, self._summary]
        if target in ("report_page", REPORT):
            return [self.study.report]
        if target in ("paper", "study"):
            chosen = self.paper if target == "paper" else self.study
            return [*self.publications("all"), *chosen.exhibits, chosen.report]
        if target in STAGE_TARGETS:
            return []
        examples = [
            "all",
            "study",
            "paper",
            "results/intra/sub-01.json",
            "results/paper/table-1.csv",
            REPORT,
            *STAGES,
        ]
        raise UnknownTargetError(f"There is no target {target!r}. {suggestion(target, examples)}")

    def needs(self, target: str) -> list[Artifact]:
        if target in STAGES:
            return self.plan.stage(target)
        if target in STAGE_TARGETS:
            whole, _, stage = target.partition("_")
            return [artifact for artifact in self._stored(whole) if artifact.stage == stage]
        if target in ("report_page", REPORT):
            return [artifact for exhibit in self.study.exhibits for artifact in exhibit.needs]
        return [artifact for publication in self.publications(target) for artifact in publication.needs]

    def on_disk(self) -> tuple[list[str], dict[str, str]]:
        """The files under results/ that a target writes; and the others, each with why none does."""
        names, orphans = [], {}
        for path in sorted(self.plan.root.glob("results/**/*.*")):
            if path.suffix in (".json", ".csv", ".html") and path.stat().st_size:
                name = path.relative_to(self.plan.root).as_posix()
                try:
                    self.publications(name)
                    names.append(name)
                except SimonError as error:
                    orphans[name] = str(error)
        return names, orphans

    def _stored_artifacts(self, target: str) -> list[Artifact]:
        return [part for part in with_ancestors(self.needs(target)).values() if part.stored]

    @cached_property
    def _summary(self) -> Summary:
        return plan_summary(self.plan)
