"""Seeded properties of the geometry, the sampling, the ranking and the keys."""

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from simon.alignment import lorentz
from simon.alignment.retrieval import ranks
from simon.artifacts.artifact import Artifact, recipes_from_json, recipes_to_json
from simon.results.report.statistics import holm
from simon.vision.fixations import sample_fixations

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
tangents = arrays(np.float64, (3, 4), elements=st.floats(-1.5, 1.5))
curvatures = st.floats(0.05, 3)
maps = arrays(np.float32, (2, 2, 7, 9), elements=st.floats(0, 1, width=32))
values = st.one_of(st.integers(), st.floats(allow_nan=False, allow_infinity=False), st.text(), st.none())
recipes = st.dictionaries(st.text(min_size=1), values, min_size=1, max_size=4)


@seeded
@given(tangents, curvatures)
def test_distance_is_a_metric_that_the_exponential_map_keeps(vectors, curvature):
    points = lorentz.exp0(torch.tensor(vectors), curvature)
    distances = lorentz.pairwise_distance(points, points, curvature)
    torch.testing.assert_close(distances, distances.T)
    assert distances.diagonal().max() < 1e-4
    assert distances[0, 2] <= distances[0, 1] + distances[1, 2] + 1e-4
    from_origin = lorentz.distance_to(0 * points[:1], lorentz.with_time(points, curvature), curvature)
    np.testing.assert_allclose(from_origin[0], np.linalg.norm(vectors, axis=1), atol=1e-6)


@seeded
@given(tangents, curvatures, st.floats(0, 1))
def test_a_geodesic_is_no_detour(vectors, curvature, fraction):
    x, y, _ = lorentz.exp0(torch.tensor(vectors), curvature).split(1)
    between = lorentz.geodesic(x, y, torch.tensor([[fraction]], dtype=torch.float64), curvature)
    there, on, whole = (
        lorentz.pairwise_distance(*pair, curvature) for pair in ((x, between), (between, y), (x, y))
    )
    assert abs(there + on - whole) < 1e-4


@seeded
@given(maps, st.integers(1, 6), st.sampled_from(["sas", "random"]), st.integers(1, 4))
def test_fixations_are_on_the_object_and_depend_on_their_own_image_alone(both, count, sampler, step):
    mattes, saliency = both
    options = {"sampler": sampler, "candidate_step": step}
    points = sample_fixations(mattes, saliency, count, seeds=[5, 6], **options)
    assert points[1:].equal(sample_fixations(mattes[1:], saliency[1:], count, seeds=[6], **options))
    for matte, fixations in zip(mattes, points.numpy(), strict=True):
        assert ((fixations >= 0) & (fixations <= [8, 6])).all()
        if (matte > 0.5).any():
            assert all(matte[int(y), int(x)] > 0.5 for x, y in fixations)
    if sampler == "sas":  # one more fixation moves none of the others
        assert sample_fixations(mattes, saliency, count + 1, **options)[:, :count].equal(points)


@seeded
@given(arrays(np.int64, (5, 5), elements=st.integers(0, 4)), st.permutations(range(5)))
def test_a_rank_is_the_worst_among_ties_in_any_order_of_the_gallery(distances, order):
    found = ranks(torch.tensor(distances), torch.arange(5))
    assert found.tolist() == [
        5 - sorted(row, reverse=True).index(row[right]) for right, row in enumerate(distances.tolist())
    ]
    assert ranks(torch.tensor(distances[:, order]), torch.tensor(order).argsort()).equal(found)


@seeded
@given(st.lists(st.floats(0, 1), min_size=1, max_size=9))
def test_holm_lies_between_no_correction_and_bonferronis(p_values):
    adjusted = holm(p_values)
    assert (adjusted >= p_values).all()
    assert (adjusted <= np.minimum(1, len(p_values) * np.array(p_values))).all()
    assert (np.diff(adjusted[np.argsort(p_values)]) >= 0).all()


@seeded
@given(recipes, recipes)
def test_a_key_follows_the_whole_recipe_and_nothing_else(first, second):
    def chain(upstream, **more):
        mattes = Artifact(stage="mattes", settings=upstream, **more)
        return Artifact(stage="fixations", inputs={"mattes": mattes})

    assert chain(first).key == chain(dict(reversed(first.items())), stored=False).key
    assert first == second or chain(first).key != chain(second).key
    assert recipes_from_json(recipes_to_json([chain(first)]))[0].key == chain(first).key
