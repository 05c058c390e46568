from itertools import product

import pytest

from simon.config.layers import is_set, overrides_of, resolve, stack

EMBEDDING_LAYERS = [
    None,
    {"embedding": None},
    {"embedding": {"weights": "a.pt"}},
    {"embedding": {"weights": None}},
    {"embedding": {"backbone": "rn50"}},
    {"embedding": {"backbone": "RN101"}},
    {"embedding": {"backbone": "RN101", "weights": "b.pt"}},
    {"embedding": {"weights": {"RN50": "c.pt", "rn101": "d.pt"}}},
]


@pytest.mark.parametrize(
    ("sections", "weights"),
    [
        ([{"weights": "a.pt"}, {"backbone": "RN101"}], None),
        ([{"weights": "a.pt"}, {"backbone": "rn50"}], "a.pt"),
        ([{"weights": "a.pt"}, {"backbone": "RN101"}, {"backbone": "RN50"}], "a.pt"),
        ([{"weights": "a.pt"}, {"weights": None}], None),
        ([{"weights": {"RN50": "a.pt", "rn101": "b.pt"}}, {"backbone": "RN101"}], "b.pt"),
        ([{"backbone": "ideas:Net", "weights": "a.pt"}, {"backbone": "ideas:net"}], None),
    ],
)
def test_weights_stay_with_their_network(sections, weights):
    assert resolve(*({"embedding": section} for section in sections))["embedding"]["weights"] == weights


def test_options_merge_only_for_one_encoder():
    first = {"intra": {"encoder": "ideas:A", "encoder_options": {"depth": 1}}}
    same = {"intra": {"encoder_options": {"heads": 2}}}
    other = {"intra": {"encoder": "ideas:B", "encoder_options": {"heads": 2}}}
    assert resolve(stack(first, same))["intra"]["encoder_options"] == {"depth": 1, "heads": 2}
    assert resolve(stack(first, other))["intra"]["encoder_options"] == {"heads": 2}


def test_stacking_two_layers_beforehand_changes_nothing():
    for first, second, third in product(EMBEDDING_LAYERS, repeat=3):
        assert resolve(first, stack(second, third)) == resolve(first, second, third)


def test_a_point_of_a_grid_sets_its_axes_under_both_protocols():
    layer = overrides_of({"epochs": 3, "fixations.count": 1, "precision": "float32"})
    assert layer == {
        "intra": {"epochs": 3},
        "inter": {"epochs": 3},
        "fixations": {"count": 1},
        "precision": "float32",
    }
    assert all(is_set(layer, axis, "inter") for axis in ("epochs", "fixations.count", "precision"))
    assert not any(is_set(layer, axis, "inter") for axis in ("window", "epochs.window"))
