"""What `dvc repro` builds of a lab's own recordings."""

import pandas as pd

from simon.stages.plan import Plan
from simon.workflow.scaffold import create_workspace
from simon.workflow.targets import Targets
from support import lab
from support.workspaces import read, run, set_params


def runs_of(root, target="study", **options):
    return {run.key for run in Targets(Plan(root), **options).needs(target) if run.stage == "runs"}


def test_the_papers_runs_are_planned_only_when_asked_for(tmp_path):
    lab.write_lab(tmp_path, subjects=("anna", "ben"))
    assert len(runs_of(tmp_path)) == 8  # of two subjects, two protocols and two methods
    paper = runs_of(tmp_path, "paper")
    assert len(paper) > 500
    assert len(runs_of(tmp_path, "results/report.html", asked_for=["paper"])) > 500
    set_params(tmp_path, experiments={"own": {"grid": {"protocol": ["intra"], "momentum": [0.5]}}})
    assert len(runs_of(tmp_path)) == 10
    set_params(tmp_path, whole_paper=True)
    assert runs_of(tmp_path) > paper
    set_params(tmp_path, leave_out=["paper"])
    assert len(runs_of(tmp_path)) == 4


def test_dvc_repro_builds_the_labs_results_and_report(tmp_path):
    create_workspace(tmp_path, demo=False)
    lab.write_lab(tmp_path)
    set_params(tmp_path, embedding={"views": ["sharp"]}, alignment={"combine": "mean"}, intra={"epochs": 2})
    run(tmp_path, "dvc", "repro")
    table = pd.read_csv(tmp_path / "results/paper/verdicts.csv").set_index("method")
    assert table.index.tolist() == ["simon", "ridge"]
    assert table.p_value["simon"] == read(tmp_path / "results/intra/anna.json")["p_value"]
    assert "beside the linear baseline" in (tmp_path / "results/report.html").read_text()
    assert len(list(tmp_path.glob("data/runs/*"))) == 2
