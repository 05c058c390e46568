import pytest

from simon.alignment.schedule import held_out_share, schedule_for
from simon.alignment.settings import Training
from simon.results.departures import departures
from simon.stages.plan import Plan
from support import lab
from support.workspaces import set_params


@pytest.mark.parametrize(
    ("given", "n_pairs", "wanted"),
    [
        ({}, 16_540, (1024, 50, 5)),
        ({}, 1600, (100, 50, 5)),
        ({}, 60, (16, 200, 20)),
        ({"batch_size": 1024}, 60, (1024, 800, 80)),
        ({"epochs": 50, "patience": None}, 60, (16, 50, None)),
    ],
)
def test_a_small_study_gets_the_steps_of_a_large_one(given, n_pairs, wanted):
    assert schedule_for(Training(**given), n_pairs) == wanted


def test_a_small_study_holds_out_a_larger_share():
    assert [held_out_share(concepts) for concepts in (60, 800, 1654)] == [0.2, 0.1, 0.05]


def test_the_released_values_are_no_departure_on_things_and_are_kept_on_a_small_study(tmp_path):
    released = {"batch_size": 1024, "epochs": 50, "patience": 5}
    set_params(tmp_path, intra=released)
    assert departures(Plan(tmp_path), "intra") == {}
    lab.write_lab(tmp_path)
    assert Plan(tmp_path).run("intra", "anna").settings.items() >= released.items()
    assert departures(Plan(tmp_path), "intra")["intra.epochs"] == {"published": "auto", "used": 50}
