"""Which channels are read, and which of them a group takes."""

import mne
import numpy as np
import pytest

from simon.core.errors import SimonError
from simon.eeg.channels import GROUPS, ORDER, in_group, regions_by_name, select_channels, standard_name
from simon.eeg.positions import montage_positions, regions_by_position
from simon.eeg.sensors import Sensors
from support import lab
from support.lab import epochs, validated
from support.workspaces import set_params

BANKS = [f"{bank}{number}" for bank in "ABCD" for number in range(1, 33)]


def sensors(names, montage=None, ignored=(), in_file=None):
    return Sensors(mne.create_info(names, 250, "eeg").set_montage(in_file), "The file", montage, ignored)


def test_channels_match_in_any_spelling_and_groups_follow_the_layout():
    typed = ("EEG FP1-Ref", "oz", "Iz..", "T5", "PO10", "FCC3h", "e12", "P9")
    recorded = [standard_name(name) for name in typed]
    regions = regions_by_name(recorded)
    assert select_channels("O", recorded, regions, "").channels == ["Oz", "Iz", "PO10"]
    assert select_channels("P", recorded, regions, "").channels == ["P7", "P9"]
    assert select_channels(["E12", "fp1"], recorded, regions, "").channels == ["E12", "Fp1"]
    with pytest.raises(SimonError, match="Set `channels` to ALL"):
        select_channels("T", recorded, regions, "")


@pytest.mark.parametrize("montage", ["biosemi64", "colin27_1005", "easycap-M1"])
def test_positions_give_the_groups_that_names_give(montage):
    positions = {name: position for name, position in montage_positions(montage).items() if name in ORDER}
    found = in_group("OP", ORDER, regions_by_position(positions))
    assert found == [name for name in GROUPS["OP"] if name in positions]


@pytest.mark.parametrize("source", [{"montage": "BioSemi128"}, {"in_file": "biosemi128"}])
def test_biosemi_banks_go_by_position(source):
    regions, _ = sensors(BANKS, **source).placement
    # These are at Cz, Pz, Oz, Fpz, Fz and T7.
    assert [regions[name] for name in ("A1", "A19", "A23", "C17", "C21", "D23")] == list("CPOFFT")
    assert not {"C4", "C8", "C9", "C10"} & set(in_group("OPCT", BANKS, regions))


def test_banks_of_no_known_place_are_in_no_group():
    regions, _ = sensors(BANKS).placement
    with pytest.raises(SimonError, match=r"set `dataset\.montage`"):
        select_channels("OPCT", BANKS, regions, "The file")


def test_places_on_a_screen_are_no_positions():
    on_screen = {name: (number % 16 / 10, number // 16 / 20, 0.5) for number, name in enumerate(BANKS)}
    montage = mne.channels.make_dig_montage(on_screen, coord_frame="head")
    assert not sensors(BANKS, in_file=montage).placement.regions


def test_electrodes_between_the_rows_join_their_group():
    assert sensors(["Oz", "POO1", "AFF1h"]).placement.regions == {"Oz": "O", "POO1": "O", "AFF1H": "F"}


@pytest.mark.parametrize(
    ("montage", "message"), [("biosemi12", "Did you mean"), ("biosemi64", "but The file")]
)
def test_a_montage_that_does_not_fit_is_named(montage, message):
    with pytest.raises(SimonError, match=message):
        _ = sensors(BANKS, montage).placement


def test_other_signals_and_ignored_channels_are_not_read():
    others = ["BIP1", "SaO2 X9", "POL $A1", "Right AUX", "Ergo-Left"]
    found = sensors(["Oz", "EEG M1-Ref", "X1", "X2", "PO7", *others], ignored=["m1", "x*"])
    assert (found.names, found.ignored, found.others) == (["Oz", "PO7"], ["EEG M1-Ref", "X1", "X2"], others)


def test_a_headset_without_the_default_group_uses_all_its_channels(tmp_path, capsys):
    lab.write_lab(tmp_path, names=["TP9", "AF7", "AF8", "TP10", "M1"])
    set_params(tmp_path, dataset={"ignore_channels": "M1"})
    output = validated(tmp_path, capsys, 0)
    assert "intra.channels: 4 of anna: AF7, AF8, TP9, TP10" in output
    result = lab.result(tmp_path, "ridge")
    assert result["channels"] == ["AF7", "AF8", "TP9", "TP10"]
    assert "no channel of the group OP, so all 4 of its channels are used" in result["notes"][0]


def test_each_type_of_sensor_is_whitened_on_its_own_scale(tmp_path):
    sizes = {"eeg": 1, "mag": 2e-8, "grad": 4e-7}
    kinds = ["eeg"] * 2 + ["mag"] * 2 + ["grad"] * 4

    def as_meg(raw):
        info = mne.create_info(raw.ch_names, raw.info["sfreq"], kinds)
        return mne.io.RawArray(raw.get_data() * [[sizes[kind]] for kind in kinds], info, verbose="error")

    lab.write_lab(tmp_path, change=as_meg)
    deviations = epochs(tmp_path).std(["image", "time"])
    assert len(deviations) == 8
    np.testing.assert_allclose(deviations, deviations.mean(), rtol=0.3)
