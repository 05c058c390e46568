"""Results under fixed names: a run's scores, with the settings that they belong to."""

from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from simon.artifact import Artifact, read_record, simulated_mark
from simon.files import json_text, read_json
from simon.plan import Plan
from simon.settings import PROTOCOLS, Protocol, Settings

SUMMARY = "results/summary.json"


class Result(BaseModel, frozen=True):
    path: str
    run: Artifact
    heading: dict[str, Any]
    context: dict[str, Any]

    def content(self, root: Path) -> dict[str, Any]:
        read_record(root / self.run.path)
        scores = read_json(root / self.run.path / "scores.json")
        ranks = scores.pop("ranks")
        return {**self.heading, **scores, **self.context, "ranks": ranks}

    def is_current(self, root: Path) -> bool:
        return self.run.is_finished(root) and _holds(root / self.path, self.content(root))

    def headline(self, content: dict[str, Any]) -> str:
        scores = f"{_scores(content)} among {content['gallery_size']} images"
        leak = ", with the epoch chosen on the test images" * content["selection"]["uses_test_images"]
        return f"{self.path}: {scores}{leak}" + simulated_mark(content["simulated"])


class Summary(BaseModel, frozen=True):
    path: str = SUMMARY
    results: list[Result]

    def content(self, root: Path) -> dict[str, Any]:
        results = [result.content(root) for result in self.results]
        summary: dict[str, Any] = {"simulated": any(result["simulated"] for result in results)}
        for protocol in PROTOCOLS:
            if own := [result for result in results if result["protocol"] == protocol]:
                means = {name: round(fmean(result[name] for result in own), 4) for name in ("top1", "top5")}
                summary[protocol] = {**means, "subjects": len(own)}
                if any(result["selection"]["uses_test_images"] for result in own):
                    summary[protocol]["uses_test_images"] = True
        return summary

    def is_current(self, root: Path) -> bool:
        finished = all(result.run.is_finished(root) for result in self.results)
        return finished and _holds(root / self.path, self.content(root))

    def headline(self, content: dict[str, Any]) -> str:
        means = "; ".join(
            f"{protocol} {_scores(content[protocol])}" for protocol in PROTOCOLS if protocol in content
        )
        return f"{self.path}: {means}" + simulated_mark(content["simulated"])


def _scores(content: dict[str, Any]) -> str:
    return f"top-1 {content['top1']:.1f}%, top-5 {content['top5']:.1f}%"


def _holds(path: Path, content: dict[str, Any]) -> bool:
    return path.exists() and path.read_bytes() == json_text(content).encode()


def plan_result(plan: Plan, protocol: Protocol, subject: str) -> Result:
    run = plan.run(protocol, subject)
    settings = _read_by(plan.settings, protocol)
    published = _flat(_read_by(plan.params.published(plan.method), protocol))
    whitening = {
        "order": "after selecting channels"
        if plan.settings.epochs.select_channels_first
        else "all channels first",
        "fitted_on": "each subject's own unlabelled training recordings, the test subject's included"
        if plan.dataset.is_raw
        else "as in the preprocessed files",
    }
    return Result(
        path="/".join(filter(None, ("results", plan.method, protocol, f"{subject}.json"))),
        run=run,
        heading={"method": plan.method or "simon", "protocol": protocol, "subject": subject},
        context={
            "training_subjects": run.settings["training_subjects"],
            "whitening": whitening,
            "departures": {
                name: {"published": published[name], "used": value}
                for name, value in _flat(settings).items()
                if value != published[name]
            },
            "settings": settings,
            "artifact": run.path,
        },
    )


def plan_summary(plan: Plan) -> Summary:
    return Summary(results=[plan_result(plan, *result) for result in plan.results()])


def _read_by(settings: Settings, protocol: Protocol) -> dict[str, Any]:
    return settings.model_dump(exclude={"subjects", "force", "methods", *PROTOCOLS} - {protocol})


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= (
            {f"{name}.{key}": inner for key, inner in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    return flat
