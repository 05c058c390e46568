"""Writes dvc.yaml from the stages. `python -m simon.workflow.dvc_file` prints it."""

from io import StringIO
from typing import Any

from ruamel.yaml import YAML

from simon.stages import STAGES

TRACKED = "data/tracked"
PLANNED = f"{TRACKED}/plan"
# DVC draws an edge from `plan` to each stage that reads one of its declared outputs. So each stage reads a
# copy of its list from here, and only the first ones name `plan`. `dvc dag` then shows the flow, not a star.
PLANNED_COPIES = "data/.planned"
# Each stage's output has a list of its keys, which is all that later stages depend on.
KEYS = "keys.json"

_HEADER = """\
# `plan` lists the keys that each stage needs. A stage runs when its list changes: Snakemake builds whatever
# is missing, and the artifacts are then linked into data/tracked/ for DVC to store. DVC neither caches nor
# pushes what has `cache: false`, which includes all that shows the photographs.
"""


def dvc_yaml() -> str:
    stages: dict[str, Any] = {
        "plan": {
            "cmd": "simon track plan",
            "always_changed": True,
            "params": [{"params.yaml": None}],
            # A clone without inputs plans from the keys that it pulled.
            "outs": [{PLANNED: {"persist": True}}],
        }
    }
    for stage in STAGES.values():
        folder = f"{TRACKED}/{stage.name}"
        output = _uncached(folder) if stage.shows_photographs else folder
        stages[stage.name] = _stage(
            stage.name, [f"{TRACKED}/{name}/{KEYS}" for name in stage.reads], [output]
        )
    stages["results"] = _stage(
        "results", [f"{TRACKED}/runs/{KEYS}"], [_uncached("results/intra"), _uncached("results/inter")]
    )
    stages["results"]["metrics"] = [_uncached("results/summary.json")]
    paper_files = ("results/paper", "results/report.html", "results/leaderboard.csv")
    stages["paper"] = _stage("paper", ["results/summary.json"], [_uncached(file) for file in paper_files])

    yaml, text = YAML(), StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump({"stages": stages}, text)
    return _HEADER + text.getvalue()


def _stage(name: str, upstream_files: list[str], outputs: list[Any]) -> dict[str, Any]:
    if not upstream_files:
        upstream_files = [f"{PLANNED}/{name}.json"]
    return {
        "cmd": f"simon track {name}",
        "deps": [f"{PLANNED_COPIES}/{name}.json", *upstream_files],
        "outs": outputs,
    }


def _uncached(path: str) -> dict[str, Any]:
    return {path: {"cache": False}}


if __name__ == "__main__":
    print(dvc_yaml(), end="")
