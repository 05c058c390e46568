"""Results under fixed names: a run's scores, with the settings that they belong to."""

from abc import abstractmethod
from pathlib import Path
from statistics import fmean
from typing import Any

from simon.artifacts.artifact import simulated_mark
from simon.config.settings import PROTOCOLS, Protocol
from simon.core.files import json_text, write_json
from simon.results.galleries import at_size, common_size
from simon.results.publication import Publication
from simon.results.scores import describe_scores, describe_top_k, notes_of
from simon.stages.plan import Plan
from simon.stages.runs.scores import read_scores

SUMMARY = "results/summary.json"
_AVERAGED = ("top1", "top5", "pairwise")


class _Json(Publication):
    path: str

    @property
    def files(self) -> list[str]:
        return [self.path]

    @abstractmethod
    def content(self, root: Path) -> dict[str, Any]: ...

    @abstractmethod
    def headline(self, content: dict[str, Any]) -> str: ...

    def is_current(self, root: Path) -> bool:
        ready = (root / self.path).exists() and all(run.is_finished(root) for run in self.needs)
        return ready and (root / self.path).read_bytes() == json_text(self.content(root)).encode()

    def publish(self, root: Path) -> str:
        write_json(root / self.path, content := self.content(root))
        self.write_record(root)
        line = f"{self.path}: {self.headline(content)}" + simulated_mark(content["simulated"])
        return "\n  ".join([line, *content.get("notes", [])])


class Result(_Json):
    heading: dict[str, Any]
    context: dict[str, Any]

    @property
    def artifacts(self) -> list[str]:
        return [self.context["artifact"]]

    def content(self, root: Path) -> dict[str, Any]:
        scores = read_scores(root / self.context["artifact"])
        ranks = scores.pop("ranks")
        scores["notes"] = notes_of(scores)
        return {**self.heading, **scores, **self.context, "ranks": ranks}

    def headline(self, content: dict[str, Any]) -> str:
        return describe_scores(content)


class Summary(_Json):
    path: str = SUMMARY
    results: list[Result]

    @property
    def artifacts(self) -> list[str]:
        return [path for result in self.results for path in result.artifacts]

    def content(self, root: Path) -> dict[str, Any]:
        results = [result.content(root) for result in self.results]
        summary: dict[str, Any] = {"simulated": any(result["simulated"] for result in results)}
        for protocol in PROTOCOLS:
            if own := [result for result in results if result["protocol"] == protocol]:
                summary[protocol] = _summarise(own)
        return summary

    def headline(self, content: dict[str, Any]) -> str:
        return "; ".join(
            f"{name} {_describe_summary(content[name])}" for name in PROTOCOLS if name in content
        )


def _summarise(results: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the means over subjects. Galleries of different sizes are all scored at the smallest."""
    size = common_size(results)
    alike = [at_size(result, size) for result in results]
    summary: dict[str, Any] = {name: round(fmean(result[name] for result in alike), 4) for name in _AVERAGED}
    summary |= {
        "chance": {name: round(alike[0]["chance"][name], 4) for name in _AVERAGED},
        "gallery_size": alike[0]["gallery_size"],
        "gallery_sizes": {result["subject"]: result["gallery_size"] for result in results},
        "subjects": len(results),
        "subjects_above_chance": sum(result["above_chance"] for result in results),
    }
    if size:
        summary["scored_at_the_smallest_gallery"] = True
    if any(result["selection"]["uses_test_images"] for result in results):
        summary["uses_test_images"] = True
    return summary


def _describe_summary(summary: dict[str, Any]) -> str:
    gallery = f"among {summary['gallery_size']} images"
    if summary.get("scored_at_the_smallest_gallery"):
        gallery += ", the smallest of galleries that differ"
    return (
        f"{describe_top_k(summary)} {gallery} (chance {summary['chance']['top1']:.1f}% for top-1), "
        f"pairwise {summary['pairwise']:.1f}%, "
        f"above chance in {summary['subjects_above_chance']} of {summary['subjects']}"
    )


def _whitening_source(plan: Plan, protocol: Protocol) -> str:
    if plan.dataset.is_whitened:
        return "as in the preprocessed files"
    if protocol == "inter" and 0 < plan.settings.calibration.share < 1:
        return (
            "each training subject's own training recordings, and the test subject's calibration trials alone"
        )
    return "each subject's own unlabelled training recordings, the test subject's included"


def plan_result(plan: Plan, protocol: Protocol, subject: str) -> Result:
    run = plan.run(protocol, subject)
    epoch_settings = plan.dataset.epoch_settings(plan.settings.epochs)
    whitening = {
        "order": "after selecting channels"
        if plan.settings.epochs.select_channels_first
        else "all channels first",
        "fitted_on": _whitening_source(plan, protocol),
    }
    return Result(
        path="/".join(filter(None, ("results", plan.method, protocol, f"{subject}.json"))),
        needs=[run],
        heading={"method": plan.method or "simon", "protocol": protocol, "subject": subject},
        context={
            "training_subjects": plan.training_subjects(protocol, plan.subject(subject)),
            "whitening": whitening,
            "cleaning": {name: epoch_settings.get(name) for name in ("filter", "reject")},
            "departures": plan.departures(protocol),
            "settings": plan.settings_read(protocol),
            "artifact": run.path,
        },
    )


def plan_summary(plan: Plan) -> Summary:
    results = [plan_result(plan, *result) for result in plan.results()]
    return Summary(results=results, needs=[run for result in results for run in result.needs])
