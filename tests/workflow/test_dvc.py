import json
import re
import shutil
import stat
import subprocess

import pytest
from ruamel.yaml import YAML

import simon
from simon.config.params import built_in
from support import DATA
from support.workspaces import INTER, INTRA, artifacts, read, rules_run, run, set_params, snakemake

PUBLISHING = {"result", "summary", "all", "report_page", "study"}


@pytest.fixture(autouse=True)
def _one_figure_for_a_paper(built):
    set_params(built, leave_out=[name for name in built_in("experiments") if name != "figure-14"])


def copies_of_weights(root):
    weights = min(root.glob("data/tracked/runs/*/model.safetensors")).read_bytes()
    alike = (path for path in root.rglob("*") if path.is_file() and path.stat().st_size == len(weights))
    return len({path.stat().st_ino for path in alike if path.read_bytes() == weights})


def paths_of_the_first_release():
    """Yield what the dvc.yaml of an earlier `simon init` reads and stores, which users still have."""
    for stage in YAML().load(DATA / "stored/dvc-1.yaml")["stages"].values():
        yield from stage.get("deps", [])
        for output in stage["outs"]:
            yield output if isinstance(output, str) else next(iter(output))


def test_dvc_and_snakemake_share_their_work_and_a_clone_needs_only_a_pull(built, tmp_path):
    edges = set(re.findall(r'"(\w+)" -> "(\w+)"', run(built, "dvc", "dag", "--dot")))
    assert {("mattes", "fixations"), ("fixations", "views"), ("embeddings", "runs")} <= edges
    assert {later for earlier, later in edges if earlier == "plan"} == {"epochs", "trials", "stimuli"}
    before = artifacts(built)
    assert rules_run(run(built, "dvc", "repro")) == {
        "train_and_evaluate",
        "study_runs",
        "figure",
        *PUBLISHING,
    }
    assert len(artifacts(built) - before) == 2  # sub-02's runs
    assert "Nothing to be done" in snakemake(built)
    assert [path for path in paths_of_the_first_release() if not (built / path).exists()] == []
    assert copies_of_weights(built) <= 2  # the artifact, and DVC's
    assert not rules_run(run(built, "dvc", "repro"))
    metrics = json.loads(run(built, "dvc", "metrics", "show", "--json"))[""]["data"]["results/summary.json"][
        "data"
    ]
    scores = [read(path)["top1"] for path in built.glob("results/intra/*")]
    assert metrics["intra"]["top1"] == pytest.approx(sum(scores) / 2, abs=1e-3)
    assert metrics["simulated"] is True

    run(built, "dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    run(built, "git", "add", "dvc.lock", "params.yaml", ".dvc/config")
    run(built, "git", "commit", "-m", "Results")
    run(built, "dvc", "push")
    run(tmp_path, "git", "clone", built, clone := tmp_path / "clone")
    assert "Run `dvc pull`" in snakemake(clone, "--dry-run", succeeds=False)
    run(clone, "dvc", "pull")
    assert rules_run(run(clone, "dvc", "repro")) == PUBLISHING
    assert "figure-14, since it shows the photographs" in (clone / "results/report.html").read_text()
    assert read(clone / INTER) == read(built / INTER)
    assert artifacts(clone) == {
        name for name in artifacts(built) if not name.startswith(("stimuli", "views"))
    }
    assert copies_of_weights(clone) == 1
    assert all(done.stat().st_mode & stat.S_IWUSR for done in clone.glob("data/runs/*/done.json"))
    assert simon.open(clone).fixations().equals(simon.open(built).fixations())
    set_params(clone, intra={"epochs": 1})
    assert rules_run(snakemake(clone, INTRA)) == {"train_and_evaluate", "result"}


def test_experiments_checkouts_and_pulls_lose_nothing_and_commit_no_photograph(built, tmp_path):
    set_params(built, subjects=["sub-01"])
    before = artifacts(built)
    output = run(built, "dvc", "exp", "run", "-S", "fixations.count=5", "--name", "five")
    assert not rules_run(output) & {"predict_patches", "predict_mattes", "predict_saliency", "cut_epochs"}
    assert read(built / INTRA)["settings"]["fixations"]["count"] == 5
    assert before < artifacts(built)
    assert "five" in run(built, "dvc", "exp", "show", "--csv")
    committed = subprocess.check_output(["git", "log", "--all", "--name-only"], cwd=built, text=True)
    assert "figure-14.csv" in committed
    assert not any(name in committed for name in ("data/tracked", ".png", ".pdf", ".html"))

    # Only Snakemake has built the variant of three fixations, and DVC has never seen it.
    run(built, "dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    after = artifacts(built)
    for words in (["push"], ["checkout", "--force"], ["pull", "--force"]):
        shutil.rmtree(built / "data/tracked/runs")
        run(built, "dvc", *words)
        (built / "data/tracked/runs").mkdir(exist_ok=True)
        assert artifacts(built) == after
    run(built, "simon", "verify")
