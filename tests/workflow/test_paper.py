"""The whole paper on the smallest study."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from ruamel.yaml import YAML

import simon
from simon.artifacts.artifact import unbuilt
from simon.artifacts.store import labels_along, read_finished
from simon.cli import main
from simon.config.params import built_in
from simon.results.exhibits import Exhibit
from simon.stages.common.build import build
from simon.stages.plan import Plan
from simon.workflow.targets import Targets
from support.workspaces import INPUTS, build_here, copied, rules_run, run, set_params, snakemake

AWKWARD = "=<b>$x^&_%{"
SHORT = {"epochs": 1, "batch_size": 8}
SMALL_GRIDS = {
    "table-3": {"channels": ["O"]},
    "table-5": {"channels": ["O"], "encoder": ["eegproject", "tsconv"]},
    "table-6": {"fixations.guidance": ["none", "saliency"], "fixations.count": [1]},
    "figure-5": {"fixations.count": [1, 3]},
    "figure-7": {"encoder": ["eegproject"]},
    "figure-10": {"fixations.guidance": ["saliency"], "fixations.sampler": ["ring", "sas"]},
    "figure-13": {"fixations.sampler": ["centre", "sas"]},
    "figure-calibration": {"calibration.share": [0, 0.5]},
    "leaderboard": {"method": ["simon", "hyfi", "pair"]},
    "figure-time-windows": {"window": [[-0.2, 0], [0.2, 0.4], [0, 1]]},
}
PAIR = {"choosy": {"candidates": {"momentum": [0.5, 0.9]}}, "pair": {"ensemble": ["choosy", "nice"]}}
pytestmark = pytest.mark.xdist_group("paper")


def embed_at_random(job):
    """Stand in for RN50, which would take seconds for each view, and whose width makes a model 20 MB."""
    width = 1024 if job.settings["view"] == "sharp" else 16  # ATM-S aligns this view with real captions.
    stimuli = simon.open(job.root).stimuli()
    vectors = np.random.default_rng(int(job.artifact.key, 16)).normal(size=(len(stimuli), width))
    job.write("embeddings", ("image", "feature"), vectors.astype(np.float32), labels_along(stimuli, "image"))


def build_most_of_the_paper(root):
    """Do in this process what Snakemake need not be seen to do, since each job takes seconds to start.

    That leaves it the captions, the single trials, the runs that read those or other runs, and then one
    table, one figure, the leaderboard and the report.
    """
    targets = Targets(Plan(root))
    for artifact in unbuilt(root, targets.needs("paper")).values():
        is_ready = all(needed.is_finished(root) for needed in artifact.prerequisites())
        if not is_ready or artifact.stage in ("captions", "trials") or "part/0" in artifact.inputs:
            continue
        if artifact.stage == "embeddings":
            build(root, artifact, embed_at_random)
        else:
            build(root, artifact)
    for exhibit in targets.paper.exhibits:
        if not unbuilt(root, exhibit.needs):
            Exhibit.model_validate_json(exhibit.model_dump_json()).publish(root)  # as a job is given it


def keep_written_exhibits(root):
    """DVC would otherwise empty results/paper before it runs the stage."""
    yaml = YAML()
    pipeline = yaml.load(root / "dvc.yaml")
    pipeline["stages"]["paper"]["outs"][0]["results/paper"]["persist"] = True
    yaml.dump(pipeline, root / "dvc.yaml")


@pytest.fixture(scope="module")
def original(unbuilt_original, tmp_path_factory):
    root = shutil.copytree(unbuilt_original, tmp_path_factory.mktemp("paper") / "workspace")
    for split in ("training", "test"):
        folder = min((root / INPUTS).glob(f"{split}_images/*"))
        folder.rename(folder.with_name(f"00001_{AWKWARD}"))
    experiments = {name: {"grid": grid} for name, grid in SMALL_GRIDS.items()}
    experiments["mine"] = {"title": AWKWARD, "grid": {"protocol": ["intra"], "method": ["simon", "hyfi"]}}
    force = {"intra": SHORT, "inter": SHORT, "embedding": {"backbone": "RN50"}}
    set_params(root, force=force, experiments=experiments, calibration={"epochs": 1}, methods=PAIR)
    build_most_of_the_paper(root)
    keep_written_exhibits(root)
    ran = rules_run(run(root, "dvc", "repro"))
    assert ran >= {"cut_trials", "embed_captions", "train_and_evaluate"}
    assert ran >= {"table", "figure", "leaderboard", "report_page"}
    return root


@pytest.fixture
def paper(original, tmp_path):
    yield from copied(original, tmp_path)


def table(root, name):
    return pd.read_csv(next(root.glob(f"results/**/{name}.csv")))


def test_a_second_run_does_nothing(original):
    assert not rules_run(run(original, "dvc", "repro"))
    assert "Nothing to be done" in snakemake(original, "paper")


@pytest.mark.parametrize("name", [name for name in built_in("experiments") if name != "verdicts"])
def test_every_output_is_written_and_marked_as_simulated(original, name):
    folder = next(original.glob(f"results/**/{name}.csv")).parent
    rows = table(original, name)
    if "source" in rows:
        rows = rows[rows.source != "quoted from the paper"]
    assert rows.simulated.all()
    if name.startswith("figure-"):
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        with Image.open(folder / f"{name}.png") as picture:
            corner = np.asarray(picture.convert("RGB"))[:60, -250:]
        assert (corner == (0xB0, 0, 0x20)).all(2).sum() > 100
    else:
        assert "(simulated)." in (folder / f"{name}.tex").read_text()
    assert f'<section id="{name}">' in (original / "results/report.html").read_text()


def test_table_1_holds_each_methods_own_result(original):
    rows = table(original, "table-1").set_index(["protocol", "method"])
    assert (rows.source == "trained here").sum() == 14
    for (protocol, method), row in rows[rows.source == "trained here"].iterrows():
        result = simon.open(original, method).result(protocol, "sub-02")
        assert row["sub-02_top1"] == pytest.approx(result["top1"], abs=1e-3)
    assert "embedding.backbone = RN50" in rows.departures["intra", "atm-s"]
    assert rows.published_top1["inter", "neurobridge"] == 19.0
    assert table(original, "control-selection").uses_test_images.tolist() == [True, False, False]


def test_the_leaderboard_ranks_a_users_own_method_with_its_cost(original):
    rows = table(original, "leaderboard").set_index(["protocol", "method"]).loc["intra"]
    assert rows.top1.is_monotonic_decreasing
    assert rows["rank"].iloc[0] == 1
    assert rows.top1_difference["pair"] == pytest.approx(rows.top1["pair"] - rows.top1["simon"], abs=1e-3)
    assert rows.training_seconds["pair"] > rows.training_seconds["simon"] > 0
    assert (rows.published_top1["hyfi"], rows.published_epoch.isna()["pair"]) == (68.2, True)
    assert table(original, "figure-calibration").minutes.tolist() == [
        pytest.approx(np.nan, nan_ok=True),  # of the model that is not tuned
        pytest.approx(16 * 0.2 / 60, abs=1e-3),
    ]


def test_a_cells_views_are_embedded_without_being_stored(original):
    cell = Plan(original).variant("simon", {"fixations": {"count": 2}})
    embeddings = read_finished(build_here(original, cell.embeddings[0]), "embeddings")
    assert embeddings.shape == (11, 1024)
    assert not cell.views.is_finished(original)


def test_the_threshold_table_measures_the_mattes(original):
    mattes = simon.open(original).mattes().values
    difference = 100 * ((mattes > 0.3) & (mattes <= 0.7)).mean((1, 2))
    row = table(original, "threshold-stability").set_index("measure").loc["Difference between 0.3 and 0.7"]
    assert (row["mean"], row.sd) == pytest.approx((difference.mean(), difference.std(ddof=1)), rel=1e-5)


def test_retrievals_are_shown_by_their_rule(original):
    ranks = simon.open(original).result("intra", "sub-01")["ranks"]
    hits, misses = table(original, "figure-14"), table(original, "figure-15")
    assert hits.image.tolist() == hits.top1.tolist() == [image for image in ranks if ranks[image] == 1]
    assert misses["rank"].tolist() == sorted(rank for rank in ranks.values() if rank > 1)


def test_the_report_stands_alone_and_gives_simulated_results_no_verdict(original, capsys):
    page = (original / "results/report.html").read_text()
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert 'title="As published">69.7<' in page
    assert "Against the paper" not in page
    assert main(["check", "-w", str(original)]) == 0
    output = capsys.readouterr().out
    assert "no verdict: simulated" in output
    assert not re.search("agrees|differs", output)


def test_names_stay_text(original):
    page = (original / "results/report.html").read_text()
    assert AWKWARD not in page
    assert "=&lt;b&gt;$x^&amp;_%{" in page
    escaped = r"=\textless{}b\textgreater{}\$x\textasciicircum{}\&\_\%\{"
    assert escaped in (original / "results/paper/mine.tex").read_text()


def test_nothing_that_shows_a_photograph_reaches_git(original):
    addable = run(original, "git", "status", "--short", "--untracked-files=all")
    assert "table-1.tex" in addable
    assert not re.search(r"\.png|\.pdf|\.html", addable)


def test_one_table_is_built_alone_and_again_only_when_it_changes(paper):
    set_params(paper, experiments={"mine": {"grid": {"protocol": ["intra"], "method": ["ubp"]}}})
    (paper / "results/paper/table-3.csv").write_text("edited")
    output = snakemake(
        paper, "results/paper/mine.tex", "results/paper/table-3.csv", "results/paper/table-4.csv"
    )
    assert output.count("Finished jobid") == 2
    assert table(paper, "mine").method.tolist() == ["ubp"]
    assert len(table(paper, "table-3")) == 4
    set_params(paper, leave_out=["table-5"])
    assert rules_run(snakemake(paper, "results/report.html")) == {"report_page"}
    assert not list(paper.glob("results/paper/table-5.*"))
