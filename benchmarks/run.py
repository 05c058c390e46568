"""Times each stage at real sizes, through `snakemake`. docs/performance.md explains the figures.

With `--released COMMAND`, the released code is timed beside each: `COMMAND WORK WORKSPACE [SEED]` must
print, as its last line, the seconds that one unit of that work takes (for `accuracy`, top-1 in percent).
"""

import argparse
import platform
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path

import mne
import torch

import simon
import studies
from simon.artifacts.artifact import of_stage
from simon.config.params import built_in
from simon.config.settings import PROTOCOLS
from simon.core.hardware import best_device, compute_dtype
from simon.datasets.things_eeg2.layout import IMAGE_FOLDERS
from simon.eeg.channels import ORDER
from simon.stages.plan import Plan
from simon.workflow.resources import processors
from support.workspaces import INPUTS, INTER, INTRA, read, run, set_params

DEVICE = best_device()
ON_GPU = DEVICE.type == "cuda"
# Matrix products and convolutions of the published networks, for one image.
GFLOP = {"birefnet": 2400, "sum": 25.1, "patches": 12.3, "embeddings": 4 * 12.2}
LIGHT_STAGES = ("stimuli", "patches", "mattes", "saliency", "fixations", "views", "embeddings")
SEEDS = range(5)


@cache
def matrix_rate(dtype: str) -> float:
    """This machine's GFLOP/s on a large matrix product."""
    side = 8192 if ON_GPU else 2048
    matrix, times = torch.randn(side, side, device=DEVICE, dtype=getattr(torch, dtype)), []
    for _ in range(8):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * side**3 / min(times) / 1e9


def snakemake(root: Path, *targets: str) -> float:
    start = time.perf_counter()
    run(root, sys.executable, "-m", "snakemake", *targets, "--cores", str(processors()))
    return time.perf_counter() - start


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def memory(record: dict) -> str:
    on_gpu = f", GPU {record['peak_gpu_memory_mb']:,} MB" if "peak_gpu_memory_mb" in record else ""
    return f"{record['peak_memory_mb']:,} MB{on_gpu}"


class Bench:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.options = folder, options

    def released(self, work: str, root: Path, *more: str) -> float | None:
        if not self.options.released:
            return None
        command = [*shlex.split(self.options.released), work, str(root), *more]
        return float(
            subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1]
        )

    def row(self, name: str, each: float, theirs: float | None = None, **more: object) -> None:
        cells = [name, duration(each), *([duration(theirs), f"{theirs / each:.1f}x"] if theirs else ["", ""])]
        cells += [str(more.get(column, "")) for column in ("command", "memory", "share")]
        print("| " + " | ".join(cells) + " |", flush=True)

    def stage(self, root: Path, stage: str, name: str, released: bool = False) -> float:
        """Seconds an image, without the process's start-up, which the whole command's time includes."""
        command = snakemake(root, stage)
        records = [read(root / artifact.done) for artifact in Plan(root).stage(stage)]
        each = sum(record["seconds_computing"] / record["images_computed"] for record in records)
        record = max(records, key=lambda record: record["peak_memory_mb"])
        share = f"{GFLOP[name] / each / matrix_rate(record['dtype']):.0%}" if name in GFLOP else ""
        self.row(
            f"{name}, an image of {record['images_computed']:,}",
            each,
            self.released(name, root) if released else None,
            command=duration(command),
            memory=memory(record),
            share=share,
        )
        return each

    def weights(self, network: str) -> str | None:
        obtainable = network in ("dinov2", "RN50") and not self.options.offline
        return None if obtainable else studies.stand_in_weights(self.folder, network)

    def use_light_networks(self, root: Path) -> None:
        light = {"model": "dinov2", "weights": self.weights("dinov2")}
        set_params(root, matte=light, saliency=light, embedding={"weights": self.weights("RN50")})

    def reuse(self) -> None:
        """The stages up to the views, in which copying counts most, and the same after small edits."""
        for count in self.options.images or [5000]:
            studies.photographs(root := self.folder / "reuse", count + 1)
            self.use_light_networks(root)
            *_, moved, added = sorted(root.glob(f"{INPUTS}/{IMAGE_FOLDERS['train'][0]}/*/*.jpg"))
            aside = added.rename(root / added.name)
            first = snakemake(root, "views")
            self.row(f"the views of {count:,} images", first)
            aside.rename(added)
            again = snakemake(root, "views")
            self.row(f"after adding an image, {again / first:.1%} of that", again)
            moved.rename(moved.with_stem("renamed"))
            again = snakemake(root, "views")
            self.row(f"after renaming an image, {again / first:.1%} of that", again)
            shutil.rmtree(root)

    def images(self) -> None:
        for count in self.options.images or [8192 if ON_GPU else 64]:
            studies.photographs(root := self.folder / "images", count)
            self.use_light_networks(root)
            each = {stage: self.stage(root, stage, stage) for stage in LIGHT_STAGES}
            self.row("fixations and views", each["fixations"] + each["views"], self.released("views", root))
            self.row("CLIP, a view", each["embeddings"] / 4, self.released("clip", root))
            self.row("image side with dinov2", sum(each.values()))
            shutil.rmtree(root)

    def networks(self) -> None:
        for stage, section, name, count in (
            ("mattes", "matte", "birefnet", 3),
            ("saliency", "saliency", "sum", 16),
        ):
            studies.photographs(root := self.folder / name, 1536 if ON_GPU else count)
            set_params(root, **{section: {"weights": self.weights(name)}})
            snakemake(root, "stimuli")
            self.stage(root, stage, name, released=True)

    def epochs(self) -> None:
        studies.raw_session(root := self.folder / "raw")
        command = duration(snakemake(root, "epochs"))
        record = read(root / Plan(root).epochs("sub-01").done)
        self.row(
            "epochs, a session",
            record["seconds"],
            self.released("epochs", root),
            command=command,
            memory=memory(record),
        )
        shutil.rmtree(root)

    def train(self, root: Path, protocol: str, methods: dict[str, dict]) -> tuple[float, list[dict]]:
        """Runs that share their EEG, in one command: its time, and each one's result with its record."""
        set_params(root, methods=methods)
        targets = [f"results/{name}/{protocol}/sub-01.json" for name in methods]
        command = snakemake(root, *targets)
        results = [read(root / target) for target in targets]
        return command, [result | read(root / result["artifact"] / "done.json") for result in results]

    def training(self, protocol: str, epochs: int, n_runs: int) -> None:
        methods = {
            f"timed-{seed}": {"seed": 100 + seed, protocol: {"epochs": epochs}} for seed in range(n_runs)
        }
        studies.features(root := self.folder / "features", 1 if protocol == "intra" else 10)
        command, runs = self.train(root, protocol, methods)
        warm = min(runs, key=lambda run: run["seconds"])
        trained = warm["selection"]["epochs_trained"]
        name = f"{protocol}-subject"
        self.row(f"{name} epoch", warm["seconds_computing"] / trained, self.released(protocol, root))
        share = sum(run["seconds_computing"] for run in runs) / command
        whole = f"{name} run of {trained} epochs, the fastest of {n_runs}"
        self.row(
            whole,
            warm["seconds"],
            command=f"{duration(command)}, {share:.0%} of it training",
            memory=memory(max(runs, key=lambda run: run["peak_memory_mb"])),
        )

    def intra(self) -> None:
        self.training("intra", *((50, 20) if ON_GPU else (5, 2)))

    def inter(self) -> None:
        self.training("inter", *((50, 2) if ON_GPU else (1, 1)))

    def methods(self) -> None:
        """An epoch of each method within a subject, on an eighth of the images and at its own sizes."""
        root, count = self.folder / "methods", 2048
        for name in built_in("methods"):
            studies.features(root, 1, n_train=count, method=name)
            plan = Plan(root, name)
            has_epochs = not plan.settings.ensemble and not plan.settings.intra.is_closed_form
            if has_epochs and name not in ("simon-released", "shuffled-labels"):
                is_slow = plan.settings.embedding.pooling == "grid" or not plan.settings.intra.average_trials
                set_params(root, force={"intra": {"epochs": 1 if is_slow else 2}})
                snakemake(root, f"results/{name}/intra/sub-01.json")
                runs = of_stage("runs", [Plan(root, name).run("intra", "sub-01")])
                records = [
                    (read(root / run.done), run.settings["epochs"])
                    for run in runs
                    if "epochs" in run.settings
                ]
                seconds = sum(record["seconds_computing"] / epochs for record, epochs in records)
                self.row(f"{name}, an epoch of {count:,} images", seconds, memory=memory(records[0][0]))

    def decoding(self) -> None:
        """One query, from an array and from a recording, against a gallery that is ready."""
        studies.features(root := self.folder / "decoding", 2, n_train=256)
        set_params(root, subjects=["sub-01", "sub-02"], force={name: {"epochs": 1} for name in PROTOCOLS})
        snakemake(root, INTRA, INTER)
        epoch = simon.open(root).epochs("sub-01", "test")[0].load()
        raw = mne.io.RawArray(
            1e-5 * torch.randn(63, 5000), mne.create_info(ORDER, 1000, "eeg"), verbose="error"
        )
        for protocol, size in product(PROTOCOLS, (200, 10_000, 50_000)):
            decoder = simon.open(root).decoder(protocol, "sub-01").calibrate(raw)
            gallery = decoder.gallery_of(
                [f"{n}.jpg" for n in range(size)], [list(torch.randn(2, size, 1024))]
            )
            for form, eeg, onsets in (("an array", epoch, None), ("a recording", raw, [2])):
                times = timeit.repeat(partial(decoder.retrieve, eeg, gallery, onsets), number=1, repeat=50)
                self.row(f"{protocol}: a query from {form}, among {size:,}", statistics.median(times))

    def finished(self) -> None:
        """Asking for a result that is up to date, with 16,740 image files to check."""
        studies.photographs(root := self.folder / "finished", 16_740)
        studies.features(root, 1)
        set_params(root, intra={"epochs": 1})
        snakemake(root, INTRA)
        (root / "Empty").write_text("rule all:\n    input: 'Empty'\n")
        full, empty = (min(snakemake(root, *ask) for _ in range(3)) for ask in ([INTRA], ["-s", "Empty"]))
        self.row("a finished result, beyond an empty Snakefile", full - empty, command=duration(full))

    def agreement(self) -> None:
        scores = {}
        for precision in ("auto", "float32"):
            methods = {
                f"{precision}-{seed}": {"seed": seed, "precision": precision, "intra": {"epochs": 10}}
                for seed in SEEDS
            }
            studies.features(root := self.folder / "agreement", 1, precision, n_train=4096)
            _, runs = self.train(root, "intra", methods)
            scores[precision] = [run["top1"] for run in runs]
        if self.options.released:
            with ThreadPoolExecutor(max(1, processors() // 3)) as pool:
                scores["released"] = list(
                    pool.map(lambda seed: self.released("accuracy", root, str(seed)), SEEDS)
                )
        for name, values in scores.items():
            spread = f"{statistics.mean(values):.1f} (SD {statistics.stdev(values):.1f})"
            print(f"Simulated top-1, {name}: {spread}, by seed {[round(value, 1) for value in values]}")


def main() -> None:
    usual = ["epochs", "images", "networks", "intra", "inter", "finished", "decoding"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=[*usual, "agreement", "methods", "reuse"], default=usual)
    parser.add_argument("--images", type=int, nargs="+", help="sizes of the image study")
    parser.add_argument("--released", metavar="COMMAND")
    parser.add_argument("--offline", action="store_true", help="seeded weights for DINOv2 and CLIP too")
    options = parser.parse_args()
    dtype = str(compute_dtype("auto", DEVICE)).removeprefix("torch.")
    name = torch.cuda.get_device_name() if ON_GPU else platform.machine()
    rate = f"{matrix_rate(dtype):,.0f} GFLOP/s in {dtype}"
    print(f"{name}, {processors()} cores, torch {torch.__version__}: {rate}\n")
    print(
        "| Work | Ours | Released | Ratio | Whole command | Peak memory | Share of that rate |\n"
        + "|---" * 7
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options)
        for part in options.only:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
