"""Times this checkout beside an earlier commit, through the commands that users type.

Both use the installed libraries. Each makes its own workspaces, with its own benchmarks/studies.py.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import paper_runs
from simon.workflow.resources import processors
from support.workspaces import INTER, INTRA, read, run, set_params

REPOSITORY = Path(__file__).resolve().parent.parent
SEEDS = range(5)


class Version:
    """The package at one commit, with a folder for its workspaces."""

    def __init__(self, checkout: Path, folder: Path) -> None:
        self.folder = folder
        paths = [str(checkout / name) for name in ("pipeline", "tests", "benchmarks")]
        self.environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "DVC_NO_ANALYTICS": "1"}
        folder.mkdir()

    def timed(self, root: Path, *command: str) -> float:
        start = time.perf_counter()
        run(root, *command, env=self.environment)
        return time.perf_counter() - start

    def snakemake(self, root: Path, *targets: str) -> float:
        return self.timed(root, sys.executable, "-m", "snakemake", *targets, "--cores", str(processors()))

    def make_studies(self, *calls: str) -> None:
        """Call functions of studies.py. A call can name `folder`."""
        lines = [
            "import pathlib, studies",
            "folder = pathlib.Path.cwd()",
            *(f"studies.{call}" for call in calls),
        ]
        self.timed(self.folder, sys.executable, "-c", "\n".join(lines))

    def train(self, name: str, protocol: str, methods: dict[str, dict]) -> list[dict]:
        """Train each method in one command, and return each one's result with its record."""
        root = self.folder / name
        set_params(root, methods=methods)
        targets = [f"results/{method}/{protocol}/sub-01.json" for method in methods]
        self.snakemake(root, *targets)
        results = [read(root / target) for target in targets]
        return [result | read(root / result["artifact"] / "done.json") for result in results]


def intra(version: Version) -> dict[str, float]:
    version.make_studies("features(folder / 'study', 1)")
    runs = version.train(
        "study", "intra", {f"m{seed}": {"seed": seed, "intra": {"epochs": 3}} for seed in (1, 2)}
    )
    return {"An intra-subject epoch": min(run["seconds_computing"] for run in runs) / 3}


def inter(version: Version) -> dict[str, float]:
    version.make_studies("features(folder / 'study', 10)")
    (result,) = version.train("study", "inter", {"timed": {"inter": {"epochs": 1}}})
    return {"An inter-subject epoch": result["seconds_computing"]}


def paper(version: Version) -> dict[str, float]:
    """An epoch of each kind of run that the paper has, on 2,048 images, and the whole paper's sum."""
    kinds = paper_runs.kinds_of_run()
    methods = {f"kind-{number}": kind.method for number, kind in enumerate(kinds)}
    study = f"features(folder / 'study', 1, n_train={paper_runs.N_IMAGES}"
    version.make_studies(f"{study})")
    by_embedding = {str(method["embedding"]): name for name, method in methods.items()}
    set_params(version.folder / "study", methods={name: methods[name] for name in by_embedding.values()})
    version.make_studies(*(f"{study}, method={name!r})" for name in by_embedding.values()))

    epochs = {}  # of each encoder's costliest kind
    sums = defaultdict(float)
    for kind, result in zip(kinds, version.train("study", "intra", methods), strict=True):
        epoch = result["seconds_computing"]
        epochs.setdefault(f"An epoch of `{kind.encoder}`", epoch)
        for row in ("The paper's training", f"The paper's training of `{kind.encoder}`"):
            sums[row] += epoch * kind.n_pairs_trained / paper_runs.N_IMAGES
    return epochs | sums


def saliency(version: Version) -> dict[str, float]:
    rows = {}
    for count in (8, 64):
        root = version.folder / str(count)
        version.make_studies(f"photographs(folder / '{count}', {count})", "stand_in_weights(folder, 'sum')")
        set_params(root, saliency={"weights": str(version.folder / "sum.safetensors")})
        command = version.snakemake(root, "saliency")
        (record,) = map(read, root.glob("data/saliency/*/done.json"))
        rows[f"SUM, an image of {count}"] = record["seconds_computing"] / count
        rows[f"`snakemake saliency`, {count} images"] = command
    return rows


def demo(version: Version) -> dict[str, float]:
    seconds = version.timed(version.folder, "simon", "init", "demo", "--demo")
    return {"`make demo`": seconds + version.snakemake(version.folder / "demo", INTRA, INTER)}


def repro(version: Version) -> dict[str, float]:
    root = version.folder / "demo"
    version.timed(version.folder, "simon", "init", "demo", "--demo")
    version.timed(root, "dvc", "config", "core.check_update", "false")
    rows = {"The demo's `dvc repro`": version.timed(root, "dvc", "repro")}
    for stage in ("embeddings", "runs"):
        records = [read(done) for done in root.glob(f"data/{stage}/*/done.json")]
        rows[f"Of that, its {stage}"] = sum(record["seconds"] for record in records)
    return rows


def shared(version: Version) -> dict[str, float]:
    """A run in small batches, whose threads meet often, alone and then in two workspaces at once."""
    version.make_studies(*(f"features(folder / '{name}', 1, n_train=512)" for name in ("one", "two")))

    def train(name: str, seed: int) -> float:
        method = {"seed": seed, "intra": {"batch_size": 32, "epochs": 20, "patience": None}}
        return version.train(name, "intra", {"timed": method})[0]["seconds_computing"]

    alone = min(train("one", seed) for seed in (1, 2))
    with ThreadPoolExecutor(2) as pool:
        together = max(pool.map(train, ["one", "two"], [3, 3]))
    return {"A small run alone": alone, "The same in two workspaces at once": together}


def accuracy(version: Version) -> dict[str, list[float]]:
    """Top-1 on a simulated study, for each seed."""
    version.make_studies("features(folder / 'study', 1, n_train=2048)")
    training = {"channels": "OP", "epochs": 6, "batch_size": 256, "learning_rate": 3e-4}
    rows = {}
    for encoder in ("eegproject", "tsconv", "eegnet"):
        methods = {f"m{seed}": {"seed": seed, "intra": training | {"encoder": encoder}} for seed in SEEDS}
        rows[f"Top-1 with {encoder}"] = [run["top1"] for run in version.train("study", "intra", methods)]
    return rows


def duration(seconds: float) -> str:
    return f"{seconds / 86_400:.1f} days" if seconds > 86_400 else f"{seconds:.4g} s"


def cells(earlier: float | list[float], now: float | list[float]) -> list[str]:
    if isinstance(earlier, list):
        return [
            f"{statistics.mean(scores):.1f} (SD {statistics.stdev(scores):.1f})" for scores in (earlier, now)
        ]
    return [duration(earlier), duration(now), f"{earlier / now:.2f}x"]


def main() -> None:
    works = {work.__name__: work for work in (intra, inter, paper, saliency, demo, shared, accuracy, repro)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--only", nargs="+", choices=works, default=list(works))
    options = parser.parse_args()
    print(f"| Work | {options.commit} | Now | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = ["git", "archive", "--output", folder / "earlier.tar", options.commit]
        subprocess.run(archive, cwd=REPOSITORY, check=True)
        shutil.unpack_archive(folder / "earlier.tar", folder / "earlier")
        for work in options.only:
            measured = []
            for checkout in (folder / "earlier", REPOSITORY):
                measured.append(works[work](Version(checkout, folder / work)))
                shutil.rmtree(folder / work)
            earlier, now = measured
            for row in now:
                print("| " + " | ".join([row, *cells(earlier[row], now[row])]) + " |", flush=True)


if __name__ == "__main__":
    main()
