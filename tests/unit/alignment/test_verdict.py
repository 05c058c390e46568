from itertools import permutations

import numpy as np
import pytest

from simon.alignment.verdict import judge
from simon.results.scores import describe_scores


def gallery_with_ranks(ranks):
    size = len(ranks)
    distances = np.empty((size, size))
    for row, rank in enumerate(ranks):
        distances[row] = np.insert(np.delete(np.arange(size), rank - 1), row, rank - 1)
    return distances


def test_scores_and_chance_follow_from_the_ranks():
    verdict = judge([gallery_with_ranks([1, 1, 2, 6, 7, 3, 1, 5, 9, 10, 11])])
    assert verdict["top1"] == pytest.approx(300 / 11)
    assert verdict["top5"] == pytest.approx(600 / 11)
    assert verdict["mean_rank"] == pytest.approx(56 / 11)
    assert verdict["pairwise"] == pytest.approx(10 * (11 - 56 / 11))
    assert verdict["chance"] == pytest.approx(
        {"top1": 100 / 11, "top5": 500 / 11, "pairwise": 50, "mean_rank": 6}
    )
    assert verdict["folds"] is None


def test_folds_of_unequal_size_are_pooled_by_image():
    verdict = judge([gallery_with_ranks([1, 2]), gallery_with_ranks([1, 1, 4, 2])])
    assert verdict["pairwise"] == pytest.approx(100 * (1 + 0 + 1 + 1 + 0 + 2 / 3) / 6)
    assert verdict["chance"]["top1"] == pytest.approx(100 * 2 / 6)
    assert (verdict["folds"], verdict["gallery_size"]) == (2, 3)


def test_the_p_value_is_that_of_all_permutations():
    distances = np.random.default_rng(0).normal(size=(6, 6)) - np.eye(6)
    ranks = distances.argsort(1).argsort(1)
    exact = np.mean([ranks[range(6), order].sum() <= ranks.trace() for order in permutations(range(6))])
    assert judge([distances])["p_value"] == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize(
    "distances", [np.zeros((30, 30)), np.tile(np.arange(30.0), (30, 1)), np.zeros((1, 1))]
)
def test_a_model_that_ignores_the_eeg_is_never_above_chance(distances):
    assert judge([distances])["p_value"] == 1


def test_the_line_says_why_a_high_top_1_is_not_above_chance():
    verdict = judge([gallery_with_ranks([1, 1, 10, 9, 8, 3, 7, 5, 9, 10])])
    line = describe_scores(verdict | {"selection": {"uses_test_images": False}})
    assert line.startswith("top-1 20.0%, top-5 40.0% among 10 images (chance 10.0% and 50.0%), mean rank 6.3")
    assert "pairwise 41.1% (chance 50%), p = 0." in line
    assert line.endswith("which is not above chance")
