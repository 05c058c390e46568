"""Follows each guide: its files are written, its settings merged, and its commands and Python run."""

import re

import mne
import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from simon.workflow.scaffold import create_workspace
from simon.workflow.template import TEMPLATE
from support import lab
from support.workspaces import INTRA, read, run, set_params


def follow(guide, root):
    """A block that starts with the comment `# name.ext` is a file of that name."""
    output, names = "", {}
    blocks = re.findall(r"```(\w+)\n(.*?)```", (TEMPLATE / "docs" / guide).read_text(), re.DOTALL)
    for language, text in blocks:
        if file := re.match(r"# (\S+\.\w+)\n", text):
            (root / file[1]).write_text(text)
        elif language == "yaml":
            set_params(root, **YAML(typ="safe").load(text))
        elif language == "sh":
            output += run(root, "bash", "-ec", text)
        elif language == "python":
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(root)
                exec(text, names)
    return output, names


@pytest.mark.usefixtures("own_galleries")
def test_own_recordings_and_then_decoding(tmp_path):
    create_workspace(tmp_path, demo=False)
    lab.write_lab(tmp_path, subjects=["anna"], suffix=".vhdr")
    set_params(tmp_path, embedding={"views": ["sharp", "blur 31"]}, dataset={"name": "things-eeg2"})
    output, _ = follow("own-recordings.md", tmp_path)
    assert "No problems." in output
    assert read(tmp_path / "results/intra/anna.json")["gallery_size"] == 3

    lab.save(lab.recording(seed=5), tmp_path / "today.vhdr")
    lab.write_images(tmp_path / "photos")
    rows = [(onset, image) for onset, image, _ in lab.shown(seed=5)]
    pd.DataFrame(rows, columns=["onset", "query"]).to_csv(tmp_path / "today.csv", index=False)
    _, names = follow("decoding.md", tmp_path)
    ranked = pd.read_csv(tmp_path / "ranked.csv")
    assert ranked.image.tolist() == names["ranked"].image.tolist()
    assert len(ranked) == 9 * 5
    assert names["table"].trials.unique().tolist() == [1, 2, 4]


def test_an_array_and_a_headsets_table_become_epochs(tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "trials.npy", 1e-5 * rng.normal(size=(7, 3, 300)))
    table = pd.DataFrame(rng.normal(size=(2560, 4)), columns=["TP9", "AF7", "AF8", "TP10"])
    table.assign(Marker=table.index % 512 == 100).to_csv(tmp_path / "muse.csv")
    follow("epoch-files.md", tmp_path)
    shapes = [mne.read_epochs(tmp_path / f"s{number}-epo.fif").get_data().shape for number in (1, 2)]
    assert shapes == [(7, 3, 300), (5, 4, 257)]


def test_own_encoder(built):
    follow("own-encoder.md", built)
    assert read(built / INTRA)["settings"]["intra"]["encoder"] == "my_encoder:Tiny"
    assert read(built / "results/eegnet/intra/sub-01.json")["settings"]["intra"]["encoder_options"] == {
        "F1": 16
    }
