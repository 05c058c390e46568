"""Results under fixed names: a run's scores, with the settings that they belong to."""

from abc import abstractmethod
from pathlib import Path
from statistics import fmean
from typing import Any

from simon.artifacts.artifact import simulated_mark
from simon.config.settings import PROTOCOLS, Protocol
from simon.core.files import json_text, write_json
from simon.results.departures import departures, settings_read
from simon.results.galleries import at_size, common_size
from simon.results.publication import Publication
from simon.results.scores import describe_scores, describe_top_k, notes_of
from simon.stages.plan import Plan
from simon.stages.runs.scores import read_scores

SUMMARY = "results/summary.json"
_AVERAGED = ("top1", "top5", "pairwise")


class _Json(Publication):
    """A JSON file. It is quick to work out, so it is current if working it out again gives the same bytes."""

    path: str

    @property
    def files(self) -> list[str]:
        return [self.path]

    @abstractmethod
    def content(self, root: Path) -> dict[str, Any]: ...

    @abstractmethod
    def headline(self, content: dict[str, Any]) -> str:
        """Return the line that is printed when the file is written."""

    def is_current(self, root: Path) -> bool:
        file = root / self.path
        if not file.exists() or not all(run.is_finished(root) for run in self.needs):
            return False
        return file.read_bytes() == json_text(self.content(root)).encode()

    def publish(self, root: Path) -> str:
        content = self.content(root)
        write_json(root / self.path, content)
        self.write_record(root)
        line = f"{self.path}: {self.headline(content)}" + simulated_mark(content["simulated"])
        return "\n  ".join([line, *content.get("notes", [])])


class Result(_Json):
    """One subject's result under one protocol."""

    heading: dict[str, Any]  # what the file has before the scores
    context: dict[str, Any]  # what it has after them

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
    """The means over subjects under each protocol."""

    path: str = SUMMARY
    results: list[Result]

    @property
    def artifacts(self) -> list[str]:
        return [path for result in self.results for path in result.artifacts]

    def content(self, root: Path) -> dict[str, Any]:
        results = [result.content(root) for result in self.results]
        summary: dict[str, Any] = {"simulated": any(result["simulated"] for result in results)}
        for protocol in PROTOCOLS:
            of_protocol = [result for result in results if result["protocol"] == protocol]
            if of_protocol:
                summary[protocol] = _summarise(of_protocol)
        return summary

    def headline(self, content: dict[str, Any]) -> str:
        protocols = [protocol for protocol in PROTOCOLS if protocol in content]
        return "; ".join(f"{protocol} {_describe_summary(content[protocol])}" for protocol in protocols)


def _summarise(results: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the means over subjects. Galleries of different sizes are all scored at the smallest."""
    size = common_size(results)
    scaled = [at_size(result, size) for result in results]
    summary: dict[str, Any] = {name: round(fmean(result[name] for result in scaled), 4) for name in _AVERAGED}
    summary |= {
        "chance": {name: round(scaled[0]["chance"][name], 4) for name in _AVERAGED},
        "gallery_size": scaled[0]["gallery_size"],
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


def _describe_whitening(plan: Plan, protocol: Protocol) -> dict[str, str]:
    order = "after selecting channels" if plan.settings.epochs.select_channels_first else "all channels first"
    if plan.dataset.is_whitened:
        fitted_on = "as in the preprocessed files"
    elif protocol == "inter" and 0 < plan.settings.calibration.share < 1:
        fitted_on = (
            "each training subject's own training recordings, and the test subject's calibration trials alone"
        )
    else:
        fitted_on = "each subject's own unlabelled training recordings, the test subject's included"
    return {"order": order, "fitted_on": fitted_on}


def plan_result(plan: Plan, protocol: Protocol, subject: str) -> Result:
    run = plan.run(protocol, subject)
    epoch_settings = plan.dataset.epoch_settings(plan.settings.epochs)
    folder = f"results/{plan.method}" if plan.method else "results"
    return Result(
        path=f"{folder}/{protocol}/{subject}.json",
        needs=[run],
        heading={"method": plan.method or "simon", "protocol": protocol, "subject": subject},
        context={
            "training_subjects": plan.runs.training_subjects(protocol, plan.subject(subject)),
            "whitening": _describe_whitening(plan, protocol),
            "cleaning": {name: epoch_settings.get(name) for name in ("filter", "reject")},
            "departures": departures(plan, protocol),
            "settings": settings_read(plan, protocol),
            "artifact": run.path,
        },
    )


def plan_summary(plan: Plan) -> Summary:
    results = [plan_result(plan, protocol, subject) for protocol, subject in plan.results()]
    return Summary(results=results, needs=[run for result in results for run in result.needs])
