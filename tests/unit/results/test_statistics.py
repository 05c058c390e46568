"""The report's figures, on runs whose scores are given."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from simon.alignment.verdict import diagonal_ranks, judge
from simon.cli import main
from simon.core.files import write_json
from simon.results.check import compare
from simon.results.report import statistics
from simon.results.report.notes import statistics_notes
from simon.results.report.published import published
from simon.results.report.score_frame import score_frame
from simon.results.result_files import Summary, plan_result
from simon.stages.common.build import build
from simon.stages.plan import Plan
from simon.workflow.targets import Targets
from support.workspaces import set_params

IMAGES = [f"test_images/{number}/image.jpg" for number in range(200)]
UNSCORED = judge([np.zeros((200, 200))])


def give_scores(root, exhibit, scores):
    """`scores(labels, subject, seed)` stands in for each run."""
    runs = {run.path: run for run in exhibit.needs}
    for cell in exhibit.cells:
        for subject, paths in cell.runs.items():
            for seed, path in enumerate(paths):
                given = UNSCORED | {"selection": {"uses_test_images": False}}
                given |= {"ranks": dict.fromkeys(IMAGES, 200)} | scores(cell.labels, subject, seed)
                build(
                    root, runs[path], lambda job, given=given: write_json(job.output / "scores.json", given)
                )


def table_1(root, change=lambda labels, subject: 0, **settings):
    """Table 1, whose runs gave the published figures."""
    set_params(root, **settings)
    exhibit = Targets(Plan(root)).paper.exhibit("table-1")

    def scores(labels, subject, _):
        printed = published(exhibit, labels)
        return {m: printed.get((subject, m), 20) + change(labels, subject) for m in ("top1", "top5")}

    give_scores(root, exhibit, scores)
    return exhibit


def test_the_papers_own_table_gives_simon_over_hyfi_a_p_of_12_percent(tmp_path):
    frame = score_frame(tmp_path, table_1(tmp_path)).set_index(["protocol", "method"])
    simon, hyfi = (frame.loc["intra", name] for name in ("simon", "hyfi"))
    ours, theirs = (row.filter(regex=r"sub-\d+_top1").astype(float) for row in (simon, hyfi))
    assert (round(simon.top1, 1), round(hyfi.top1, 1), round(hyfi.top1_p, 2)) == (69.7, 68.2, 0.12)
    test = stats.ttest_rel(theirs, ours)
    assert hyfi.top1_p == pytest.approx(test.pvalue)
    assert (hyfi.top1_difference_low, hyfi.top1_difference_high) == pytest.approx(test.confidence_interval())
    assert (simon.top1_low, simon.top1_high) == pytest.approx(
        stats.t.interval(0.95, 9, 69.7, stats.sem(ours))
    )
    assert frame.top1_p.notna().sum() == 12
    assert frame.top1_p_holm.min() == pytest.approx(12 * frame.top1_p.min())
    assert frame.source.loc["intra", "Cog-cap"] == "quoted from the paper"


def test_check_finds_the_one_figure_that_is_beyond_sampling_error(tmp_path, capsys):
    def change(labels, subject):
        return {("intra", "simon"): -3.5, ("intra", "hyfi"): 1}.get((labels["protocol"], labels["method"]), 0)

    compared = compare(tmp_path, table_1(tmp_path, change))
    differing = compared[compared.verdict == "differs"]
    assert set(zip(differing.cell, differing.subject, strict=True)) == {("intra simon", "mean")}
    assert set(compared.verdict) == {"agrees", "differs"}
    assert main(["check", "-w", str(tmp_path)]) == 3
    output = capsys.readouterr().out
    assert "differs (2)" in output
    assert "are not built. Run `snakemake --cores 8 results/paper/table-3.csv`" in output


def test_a_mean_or_a_model_of_fewer_subjects_gets_no_verdict(tmp_path):
    compared = compare(tmp_path, table_1(tmp_path, subjects=["sub-02", "sub-07"]))
    is_judged = compared.cell.str.startswith("intra") & (compared.subject != "mean")
    assert set(compared.verdict[is_judged]) == {"agrees"}
    assert set(compared.verdict[~is_judged]) == {"no verdict: not the ten subjects"}


def test_gains_are_binned_by_offset_and_tested_over_seeds(tmp_path):
    set_params(tmp_path, subjects=["sub-01", "sub-02"])
    exhibit = Targets(Plan(tmp_path)).paper.exhibit("figure-4")
    offsets = np.repeat([0, 32.9, 33, 99, 100], 40)
    points = 111.5 + offsets[:, None, None] * np.array([[1, 0], [0, -1], [-1, 0]])
    labels = {"image": ("image", IMAGES)}
    build(
        tmp_path, exhibit.needs[-1], lambda job: job.write("fixations", ("image", "k", "xy"), points, labels)
    )
    ranks = np.random.default_rng(0).integers(1, 3, (2, 2, 5, 200))

    def scores(labels, subject, seed):
        own = ranks[int(labels["fixations.sampler"] == "sas"), int(subject[-1]) - 1, seed]
        return {"ranks": dict(zip(IMAGES, own.tolist(), strict=True))}

    give_scores(tmp_path, exhibit, scores)
    frame = exhibit.experiment.kind.draw(tmp_path, exhibit).frame
    gains = 100 * ((ranks[1] == 1).mean(0) - (ranks[0] == 1).mean(0))
    bins = [part.mean(1) for part in np.split(gains, [80, 120, 160], axis=1)]
    assert frame.images.tolist() == [80, 40, 40, 40]
    np.testing.assert_allclose(frame.gain, np.mean(bins, axis=1), atol=1e-9)
    np.testing.assert_allclose(frame.sd, np.std(bins, axis=1, ddof=1))
    np.testing.assert_allclose(frame.p, stats.ttest_1samp(bins, 0, axis=1).pvalue)
    np.testing.assert_allclose(frame.anova_p, stats.f_oneway(*bins).pvalue)


def test_one_subjects_seeds_get_the_interval_of_their_mean_and_a_test_over_images(tmp_path):
    own = {"grid": {"protocol": ["intra"], "method": ["simon", "hyfi"]}, "against": {"method": "simon"}}
    set_params(tmp_path, subjects=["sub-01"], seeds=3, experiments={"own": own})
    exhibit = Targets(Plan(tmp_path)).paper.exhibit("own")
    hits = np.random.default_rng(0).random((2, 3, 200)) < np.array([0.5, 0.4])[:, None, None]

    def scores(labels, _, seed):
        own = hits[int(labels["method"] == "hyfi"), seed]
        return {"top1": 100 * own.mean(), "ranks": dict(zip(IMAGES, (2 - own).tolist(), strict=True))}

    give_scores(tmp_path, exhibit, scores)
    hyfi = score_frame(tmp_path, exhibit).iloc[1]
    assert hyfi.top1_p == pytest.approx(stats.ttest_rel(*hits.mean(1)).pvalue)
    for end in (hyfi.top1_low, hyfi.top1_high):  # each end is 1.96 of its own standard errors away
        assert abs(end - hyfi.top1) == pytest.approx(stats.norm.isf(0.025) * np.sqrt(end * (100 - end) / 200))


def test_unequal_galleries_are_averaged_at_the_smallest(tmp_path):
    set_params(
        tmp_path, subjects=["sub-01", "sub-02"], experiments={"own": {"grid": {"protocol": ["intra"]}}}
    )
    targets = Targets(Plan(tmp_path))
    distances = {"sub-01": np.random.default_rng(0).random((7, 7)), "sub-02": 1 - np.eye(3)}

    def scores(_, subject, seed):
        ranks = diagonal_ranks(distances[subject]).tolist()
        return judge([distances[subject]]) | {
            "ranks": dict(zip(IMAGES, ranks, strict=False)),
            "simulated": False,
        }

    exhibit = targets.paper.exhibit("own")
    give_scores(tmp_path, exhibit, scores)
    wins = [
        row[image] < row[list(others)].min()
        for image, row in enumerate(distances["sub-01"])
        for others in combinations(set(range(7)) - {image}, 2)
    ]
    wanted = pytest.approx((100 * np.mean(wins) + 100) / 2, abs=1e-3)
    frame = score_frame(tmp_path, exhibit)
    assert (frame.top1[0], frame.gallery_size[0]) == (wanted, 3)
    assert "The galleries differ in size" in statistics_notes(exhibit, frame)[1]
    results = [plan_result(targets.plan, "intra", subject) for subject in distances]
    summary = Summary(results=results).content(tmp_path)["intra"]
    assert (summary["top1"], summary["gallery_sizes"]) == (wanted, {"sub-01": 7, "sub-02": 3})
    assert summary["chance"]["top1"] == pytest.approx(100 / 3, abs=1e-3)


def test_extra_losses_head_their_cells_in_every_file(tmp_path):
    (tmp_path / "my_ideas.py").write_text("def rsa(eeg, images):\n    return (eeg - images).mean()\n")
    axis = "alignment.extra_losses"
    table = {"grid": {"protocol": ["intra"], axis: [{}, {"my_ideas:rsa": 0.1}]}, "against": {axis: {}}}
    set_params(
        tmp_path,
        subjects=["sub-01", "sub-02"],
        alignment={"extra_losses": {"my_ideas:rsa": 1}},
        experiments={"losses": table, "figure-losses": {"like": "losses", "show": "bars"}},
    )
    paper = Targets(Plan(tmp_path)).paper
    exhibit = paper.exhibit("losses")
    give_scores(tmp_path, exhibit, lambda labels, *_: {"top1": 10 if labels[axis] == "none" else 30})
    exhibit.publish(tmp_path)
    frame = pd.read_csv(tmp_path / "results/paper/losses.csv")
    assert frame[axis].tolist() == ["none", "my_ideas:rsa 0.1"]
    assert frame.top1_difference[1] == 20
    latex = (tmp_path / "results/paper/losses.tex").read_text()
    assert r"my\_ideas:rsa 0.1 & 30.0" in latex
    assert "against extra losses none" in latex
    bars = paper.exhibit("figure-losses")
    panel = bars.experiment.kind.draw(tmp_path, bars).figure.axes[0]
    assert [tick.get_text() for tick in panel.get_xticklabels()] == ["none", "my_ideas:rsa 0.1"]


def test_the_published_gain_has_its_published_p():
    assert round(statistics.estimate(4.2 + 2.2 * stats.zscore(np.arange(5), ddof=1)).p, 3) == 0.013


def test_holm_steps_down_and_skips_what_was_not_tested():
    adjusted = statistics.holm([0.04, np.nan, 0.01, 0.03, 0.9, 0.6])
    np.testing.assert_allclose(adjusted, [0.12, np.nan, 0.05, 0.12, 1, 1])


def test_equal_differences_give_no_p():
    assert np.isnan(statistics.estimate([10 / 3, 20 / 3 - 10 / 3, 10 - 20 / 3]).p)


def test_two_rates_are_compared_as_by_a_chi_squared_test():
    counts = [[140, 60], [121, 79]]
    z = 9.5 / statistics.sampling_margin(70, 60.5, 200) * stats.norm.ppf(0.975)
    assert z**2 == pytest.approx(stats.chi2_contingency(counts, False).statistic)
    assert statistics.wilson(50, 200) == pytest.approx((43.136, 56.864), abs=1e-3)
