"""Times `simon inspect` in Chromium, on a simulated workspace of THINGS-EEG2's size.

PYTHONPATH=tests python benchmarks/inspect_page.py [FOLDER]

The workspace takes 6 GB. It is made in a temporary folder, or else in FOLDER, where it is kept.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import numpy as np
from playwright.sync_api import Page, sync_playwright

import studies
from simon.artifacts import store
from simon.artifacts.jobs.job import Job
from simon.core.files import write_json
from simon.datasets.common.layout import SPLITS
from simon.datasets.common.photographs import SIDE, read_stimulus
from simon.datasets.things_eeg2.layout import PUBLISHED_IMAGES, concept_of, image_id
from simon.eeg.channels import ORDER
from simon.eeg.epoching import times
from simon.stages.common.build import build
from simon.stages.plan import Plan

# Each resolves once the result is on the screen.
LOADED = """async (selector) => {
  const shown = () => [...document.querySelectorAll(selector)].filter((image) => {
    const { top, bottom } = image.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  });
  do await new Promise((done) => setTimeout(done, 20));
  while (!shown().length || !shown().every((image) => image.naturalWidth !== 0));
}"""
SLIDE = """([name, value]) => new Promise((done) => {
  const [slider, start] = [document.getElementsByName(name)[0], performance.now()];
  const painted = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  new MutationObserver(painted).observe(document.getElementById("views"), { childList: true });
  slider.value = value;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
})"""
SCROLL = """async () => {
  const frames = [];
  for (let last = await new Promise(requestAnimationFrame); frames.length < 300; ) {
    scrollBy(0, 20);
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return frames;
}"""


def write_workspace(root: Path) -> None:
    """Every image has a file for planning to check. 256 pictures repeat in the artifacts."""
    studies.photographs(root, 256)
    pictures = np.stack([read_stimulus(str(path)) for path in sorted(root.glob("data/inputs/*/*/*/*.jpg"))])
    for split, count in PUBLISHED_IMAGES.items():
        for number in range(count):
            studies._image_path(root, split, number + (split == "train")).touch()
    plan, rng = Plan(root), np.random.default_rng(0)
    ids = {
        split: [image_id(split, name) for name in plan.stimuli.sources[split].files(root)] for split in SPLITS
    }
    every = ids["train"] + ids["test"]
    labels = {
        "image": ("image", every),
        "concept": ("image", [concept_of(image) for image in every]),
        "split": ("image", [split for split in SPLITS for _ in ids[split]]),
    }
    x, y = rng.uniform(60, 160, (2, 256, 1, 1))
    blobs = np.exp(-((np.arange(SIDE) - x) ** 2 + (np.arange(SIDE)[:, None] - y) ** 2) / 8000)
    blobs = blobs.astype(np.float16).astype(np.float32)  # they compress, to spare the disk

    def repeat(job: Job, name: str, dims: tuple[str, ...], rows: np.ndarray, labels: store.Labels) -> None:
        count = len(labels["image"][1])
        array = job.create(name, ("image", *dims), (count, *rows.shape[1:]), rows.dtype, labels)
        for start in range(0, count, len(rows)):
            array[start : start + len(rows)] = rows[: count - start]

    def epochs(job: Job) -> None:
        rows = rng.normal(size=(256, len(ORDER), len(times()))).astype(np.float32)
        for split, own in ids.items():
            named = {"image": ("image", own), "channel": ("channel", ORDER), "time": ("time", times())}
            repeat(job, split, ("channel", "time"), rows, named)

    def run(job: Job) -> None:
        distances = rng.random((len(ids["test"]),) * 2)
        named = {dim: (dim, ids["test"]) for dim in ("image", "candidate")}
        job.write("distances", tuple(named), distances, named)
        ranks = dict(
            zip(ids["test"], (distances <= distances.diagonal()[:, None]).sum(1).tolist(), strict=True)
        )
        write_json(
            job.output / "scores.json", {"top1": 0.5, "top5": 2.5, "gallery_size": 200, "ranks": ranks}
        )

    for artifact, rows in (plan.stimuli, pictures), (plan.mattes, blobs), (plan.saliency, blobs):
        dims = ("y", "x", "colour")[: rows.ndim - 1]
        build(root, artifact, partial(repeat, name=artifact.stage, dims=dims, rows=rows, labels=labels))
    build(root, plan.fixations)
    build(root, plan.epochs(plan.subjects[0]), epochs)
    for method in (None, "hyfi"):
        for result in plan.results():
            build(root, plan.variant(method).run(*result), run)


def report(name: str, milliseconds: list[float]) -> None:
    spread = f" (median of {len(milliseconds)}; slowest {max(milliseconds):.0f})" * (len(milliseconds) > 1)
    print(f"{name}: {median(milliseconds):.0f} ms{spread}", flush=True)


def opening(page: Page, address: str, pictures: str) -> float:
    """From asking for a page until those of its pictures that are in the window have loaded."""
    start = time.perf_counter()
    page.goto(address, wait_until="commit")
    page.evaluate(LOADED, pictures)
    return 1000 * (time.perf_counter() - start)


def measure(root: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        fresh_page = partial(browser.new_page, viewport={"width": 1440, "height": 900})  # with an empty cache
        page, start = fresh_page(), time.perf_counter()
        command = ["simon", "inspect", "--workspace", root, "--port", "0", "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                printed = re.search(r"http://\S+", server.stdout.readline())[0]
                address = printed.partition("?")[0]
                report("Starting the command", [1000 * (time.perf_counter() - start)])
                report("Gallery, first", [opening(page, printed, "#tiles img")])
                for query in ("", "&sort=offset"):
                    openings = []
                    for _ in range(5):
                        page.context.close()
                        openings.append(opening(page := fresh_page(), printed + query, "#tiles img"))
                    report(f"Gallery{query.replace('&', '?')}, later", openings)
                start = time.perf_counter()
                page.reload(wait_until="commit")
                page.evaluate(LOADED, "#tiles img")
                report("Gallery, reloaded, which plans again", [1000 * (time.perf_counter() - start)])
                frames = page.evaluate(SCROLL)
                report(f"A frame of scrolling, 95% within {quantiles(frames, n=20)[-1]:.0f} ms", frames)

                page.goto(address + "?split=test")
                links = page.eval_on_selector_all("#tiles a", "(links) => links.map((link) => link.href)")
                report("Image, first", [opening(page, links[0], "#views canvas")])
                report("Image, later", [opening(page, link, "#views canvas") for link in links[1:6]])
                page.wait_for_load_state()
                for count in (3, 12):
                    page.evaluate(SLIDE, ["count", count])
                    for name in ("threshold", "saliency_exponent"):
                        values = np.linspace(0.05, 0.95, 19).tolist()
                        report(f"{name} at K = {count}", [page.evaluate(SLIDE, [name, v]) for v in values])
                report("K from 1 to 12", [page.evaluate(SLIDE, ["count", count]) for count in range(1, 13)])
                for name in ("first", "later"):
                    report(f"Compare, {name}", [opening(page, address + "compare", "article img")])
                for split in reversed(SPLITS):
                    report(f"Subject, {split}", [opening(page, f"{address}subject?split={split}", ".plot")])
            finally:
                server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(sys.argv[1] if sys.argv[1:] else temporary).resolve() / "inspected"
        if not folder.exists():
            write_workspace(folder)
        measure(folder)
