"""The demo as a user gets it: from a wheel installed outside the checkout."""

import os
import re
import shutil
import sys
import sysconfig

from scipy.stats import binom

from simon.workflow.template import TEMPLATE
from support.workspaces import INTER, INTRA, read, run, set_params

SHUFFLED = "results/shuffled-labels/intra/sub-01.json"


def test_the_installed_demo_learns_and_falls_to_chance_with_shuffled_labels(tmp_path):
    run(tmp_path, sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", TEMPLATE)
    run(tmp_path, sys.executable, "-m", "venv", "--without-pip", "env")
    python = tmp_path / "env/bin/python"
    wheel = next(tmp_path.glob("dist/*.whl"))
    run(
        tmp_path, sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel
    )
    # The libraries are borrowed, without the .pth file that points to the checkout.
    (next(tmp_path.glob("env/lib/*/site-packages")) / "libraries.pth").write_text(
        sysconfig.get_path("purelib")
    )
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    assert str(tmp_path) in run(
        tmp_path, python, "-c", "import simon; print(simon.__file__)", env=environment
    )

    run(tmp_path, "env/bin/simon", "init", "demo", "--demo", env=environment)
    demo = tmp_path / "demo"
    set_params(demo, fixations={"count": 1})  # This halves the views that CLIP must embed.
    output = run(demo, python, "-m", "snakemake", "--cores", "8", INTRA, INTER, SHUFFLED, env=environment)
    assert len(re.findall(r"p = 0\.0\d+ \(simulated\)", output)) == 2
    assert output.count("which is not above chance (simulated)") == 1
    gallery = read(demo / INTRA)["gallery_size"]
    by_luck = 100 * binom.ppf(0.999, gallery, 1 / gallery) / gallery
    assert read(demo / SHUFFLED)["top1"] <= by_luck + 1e-6
    assert by_luck < read(demo / INTRA)["top1"] < 90
    assert by_luck < read(demo / INTER)["top1"] < 90
    shutil.rmtree(demo)
