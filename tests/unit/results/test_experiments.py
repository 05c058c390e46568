"""Planning the paper. Nothing is trained here."""

import os
import re

import pytest

from simon.cli import main
from simon.config.params import built_in
from simon.core.errors import SimonError
from simon.results.report.published import published, published_cells
from simon.stages.plan import Plan
from simon.workflow.scaffold import create_workspace
from simon.workflow.targets import Targets
from support.workspaces import set_params, snakemake


def paper(root, **settings):
    set_params(root, **settings)
    return Targets(Plan(root)).paper


def runs(exhibit, **labels):
    cells = [cell for cell in exhibit.cells if labels.items() <= cell.labels.items()]
    return {path for cell in cells for paths in cell.runs.values() for path in paths}


@pytest.mark.slow
def test_the_full_paper_passes_a_dry_run_and_fits_its_disk(tmp_path, capsys):
    create_workspace(tmp_path, demo=False)
    jobs = dict(re.findall(r"^(\w+) +(\d+)$", snakemake(tmp_path, "paper", "--dry-run"), re.MULTILINE))
    assert (jobs["download"], jobs["table"], jobs["figure"]) == ("12", "10", "14")
    assert int(jobs["train_and_evaluate"]) < 200  # runs share their jobs
    assert main(["plan", "-w", str(tmp_path)]) == 0
    output = capsys.readouterr().out
    assert "sub-10 (10 GB, 15 GB unpacked)" in output
    assert int(re.search(r"^runs +([\d,]+)", output, re.MULTILINE)[1].replace(",", "")) > 2500
    assert 50 < float(re.search(r"^total .*? GB +([\d.]+) GB", output, re.MULTILINE)[1]) < 150


def test_every_published_figure_has_its_cell(tmp_path):
    exhibits = [exhibit for exhibit in paper(tmp_path).exhibits if not exhibit.experiment.published]
    printed = [cell for exhibit in exhibits for cell in exhibit.cells if published(exhibit, cell.labels)]
    assert len(printed) == len(published_cells()) - 3  # BraVL under both protocols, and Cog-cap


def test_identical_runs_are_one_and_only_results_keep_weights(tmp_path):
    whole = paper(tmp_path)
    simon = runs(whole.exhibit("table-1"), method="simon", protocol="inter")
    assert Plan(tmp_path).run("inter", "sub-03").path in simon
    assert simon == runs(whole.exhibit("table-4"), method="simon", channels="ALL")
    assert simon == runs(whole.exhibit("table-5"), encoder="tsconv", channels="ALL")
    assert runs(whole.exhibit("table-4"), method="simon") == runs(whole.exhibit("table-5"), encoder="tsconv")
    kept = {run.path for run in whole.exhibit("table-5").needs if run.settings["keeps_weights"]}
    assert kept == simon


def test_every_fair_method_is_on_the_leaderboard_and_a_users_own_joins_it(tmp_path):
    own = {"mine": {"fixations": {"count": 2}}, "peeking": {"inter": {"selection": "released"}}}
    ranked = {cell.labels["method"] for cell in paper(tmp_path, methods=own).exhibit("leaderboard").cells}
    assert ranked == built_in("methods").keys() - {"simon-released", "shuffled-labels"} | {"mine"}


def test_a_leaky_setting_takes_only_its_own_protocol_off_the_leaderboard(tmp_path):
    board = paper(tmp_path, inter={"selection": "released"}).exhibit("leaderboard")
    assert runs(board, method="simon", protocol="intra")
    assert not runs(board, method="simon", protocol="inter")
    assert board.left_out == ["some inter-subject runs stop on the test images"]


@pytest.mark.parametrize(
    "settings",
    [
        {"embedding": {"layer": "auto"}},
        {"alignment": {"width": 512}},
        {"fixations": {"guidance": "none"}},
        {"epochs": {"window": [0, 0.5]}},
        {"force": {"embedding": {"backbone": "RN50"}}},
        {"methods": {"few": {"subjects": ["sub-01"]}}},
    ],
)
def test_a_cell_that_does_not_fit_valid_settings_is_left_out_and_the_rest_is_built(tmp_path, settings):
    exhibits = paper(tmp_path, subjects=["sub-01", "sub-02"], **settings).exhibits
    assert any(exhibit.left_out for exhibit in exhibits)
    assert runs(exhibits[0], method="simon")


def test_a_method_may_rely_on_params_yaml_and_keeps_its_own_seed(tmp_path):
    methods = {name: {"seed": seed, "embedding": {"views": ["sharp"]}} for name, seed in (("a", 1), ("b", 2))}
    whole = paper(
        tmp_path, alignment={"combine": "mean"}, methods=methods | {"both": {"ensemble": ["a", "b"]}}
    )
    alone = [Plan(tmp_path, name).run("intra", "sub-01") for name in methods]
    members = Plan(tmp_path, "both").run("intra", "sub-01").inputs.values()
    assert [run.key for run in members] == [run.key for run in alone]
    assert alone[0].path in runs(whole.exhibit("leaderboard"), method="a")


def test_figure_4_is_binned_by_the_fixations_whose_gain_it_shows(tmp_path):
    *_, fixations = paper(tmp_path, fixations={"sampler": "random"}).exhibit("figure-4").needs
    assert fixations.settings["sampler"] == "sas"


def test_a_grid_takes_files_of_weights_by_backbone(tmp_path):
    def files(**settings):
        weights = [
            run.inputs["embeddings/0"].weights for run in paper(tmp_path, **settings).exhibit("table-7").needs
        ]
        return {each.network: each.origin.path for each in weights if hasattr(each.origin, "path")}

    own = {"table-7": {"settings": {"embedding": {"backbone": "ViT-H-14", "weights": "h.pt"}}}}
    assert files(experiments=own) == {"ViT-H-14": "h.pt"}
    by_name = {"RN101": "r.pt", "ViT-g-14": "g.pt"}
    assert files(embedding={"weights": by_name}) == by_name | {"ViT-H-14": "h.pt"}


def test_seeds_are_a_count_or_a_list(tmp_path):
    assert paper(tmp_path, seeds=3).exhibit("table-1").seeds == [42, 43, 44]
    table = paper(tmp_path, seeds=[7, 1], force={"seed": 5}).exhibit("simon-paper")
    assert [run.settings["seed"] for run in table.needs[:2]] == [7, 1]


def test_what_is_left_out_is_said(tmp_path):
    whole = paper(tmp_path, leave_out=["vit-h-14", "table-5", "hyfi"])
    assert whole.report.left_out == {"table-5": "table-5 is in leave_out", "figure-9": "hyfi is in leave_out"}
    assert not runs(whole.exhibit("table-1"), method="atm-s")
    assert "ViT-H-14 is in leave_out" in whole.exhibit("table-1").left_out
    assert not paper(tmp_path, leave_out=["paper"]).exhibits


@pytest.mark.parametrize(
    ("name", "axis", "values"),
    [
        ("ideas:edges", "embedding.views", [["foveated", "sharp"], ["foveated", "ideas:edges"]]),
        ("ideas:Model", "embedding.backbone", ["RN50", "ideas:Model"]),
        ("my_features.npz", "embedding.backbone", ["RN50", "my_features.npz"]),
        ("ideas:mask", "matte.model", ["birefnet", "ideas:mask"]),
        ("ideas:heat", "saliency.model", ["sum", "ideas:heat"]),
        ("ideas:gaze", "fixations.sampler", ["sas", "ideas:gaze"]),
        ("ideas:rsa", "alignment.extra_losses", [{}, {"ideas:rsa": 0.1}]),
    ],
)
def test_a_plugin_is_left_out_before_its_file_is_needed(tmp_path, name, axis, values):
    mine = {"grid": {"protocol": ["intra"], axis: values}}
    exhibit = paper(tmp_path, subjects=["sub-01"], leave_out=[name], experiments={"mine": mine}).exhibit(
        "mine"
    )
    assert len(exhibit.cells) == 1
    assert exhibit.left_out == [f"{name} is in leave_out"]


def test_no_cell_is_filled_from_another_model(tmp_path):
    whole = paper(tmp_path, force={"embedding": {"backbone": "RN50"}})
    assert {cell.labels["embedding.backbone"] for cell in whole.exhibit("table-7").cells} == {"RN50"}
    assert whole.exhibit("table-1").cells[0].departures == ["embedding.backbone = RN50"]


def test_a_file_of_weights_stays_with_its_own_backbone(tmp_path):
    own = {"backbone": "ViT-B-32-openai", "weights": "mine.pt"}
    needs = paper(tmp_path, embedding=own).exhibit("figure-7").needs
    weights = {run.inputs["embeddings/0"].weights for run in needs}
    assert len({each.key for each in weights}) == len(weights) == 8
    assert Plan(tmp_path, "hyfi").embeddings[0].weights.origin.path == "mine.pt"


def test_the_paper_fits_one_subject_and_preprocessed_recordings(tmp_path):
    whole = paper(tmp_path, subjects=["sub-01"], dataset={"name": "things-eeg2-preprocessed"})
    assert whole.report.left_out.keys() == {"table-4", "table-5", "control-selection", "figure-calibration"}
    assert whole.exhibit("figure-time-windows").left_out == ["the preprocessed recordings hold only 0 to 1 s"]


def test_a_backbone_that_cannot_be_had_stops_the_paper_before_any_job(unbuilt, tmp_path):
    offline = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path),
        "SIMON_CACHE": str(tmp_path),
    }
    output = snakemake(unbuilt, "results/paper/table-7.tex", succeeds=False, env=offline)
    assert "`leave_out: [RN101]`" in output
    assert "`leave_out: [ViT-bigG-14]`" in output
    assert "localrule" not in output


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"leave_out": ["RN110"]}, "Did you mean RN101"),
        ({"experiments": {"mine": {"grid": {"fixation.count": [1]}}}}, "Did you mean fixations.count"),
        ({"experiments": {"mine": {"grid": {"channels": ["OPP"]}}}}, "mine: .*Did you mean OP"),
        ({"experiments": {"mine": {"grid": {"method": ["ubb"]}}}}, "Did you mean ubp"),
        ({"experiments": {"mine": {"grid": {"channels": "OP"}}}}, "valid list"),
        ({"experiments": {"mine": {"grid": {"protocol": ["intro"]}}}}, "Did you mean intra"),
        ({"experiments": {"mine": {"against": {"method": "simon"}}}}, "'method' is not in the grid"),
        ({"experiments": {"mine": {"show": "bars"}}}, "start with figure-"),
        ({"experiments": {"mine": {"show": "tabel"}}}, "Did you mean table"),
        ({"experiments": {"mine": {"folder": "results"}}}, "cannot set folder"),
        ({"experiments": {"figure-mine": {"show": "gains"}}}, "needs a baseline"),
        ({"experiments": {"leaderboard": {"grid": {"channels": ["O"]}}}}, "the method, and nothing else"),
        (
            {"experiments": {"figure-5": {"grid": {"epochs": [1, 2], "channels": ["O", "P"]}}}},
            "vary 2 settings",
        ),
        ({"experiments": {"figure-real-use": {"grid": {"epochs": [1]}}}}, "needs the weights"),
        ({"experiments": {"a": {"like": "b"}, "b": {"like": "a"}}}, "cannot be like"),
        ({"experiments": {"table-1": {"grdi": {}}}}, "Did you mean grid"),
        (
            {"experiments": {"figure-4": {"grid": {"fixations.sampler": ["sas"]}}}},
            "needs the cell of `against`",
        ),
    ],
)
def test_a_mistake_is_named(tmp_path, settings, message):
    with pytest.raises(SimonError, match=message):
        _ = paper(tmp_path, subjects=["sub-01"], **settings).report
