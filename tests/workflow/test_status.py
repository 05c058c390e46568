"""What `simon status` and `simon plan` say of plug-ins and files of features."""

import numpy as np
import pytest

from simon.stages.plan import Plan
from support import lab
from support.workspaces import command, set_params

IDEAS = """
def edges(images):
    return images // {divisor}


class Model:
    width = {divisor}


class Other:
    pass
"""


@pytest.fixture
def study(tmp_path):
    lab.write_lab(tmp_path)
    (tmp_path / "ideas.py").write_text(IDEAS.format(divisor=2))
    return tmp_path


def build_embeddings(root, **embedding):
    set_params(root, embedding={"views": ["sharp"], **embedding}, alignment={"combine": "mean"})
    lab.build_without_networks(root, Plan(root).embeddings)


@pytest.mark.parametrize(
    ("embedding", "plugin"),
    [({"views": ["ideas:edges"]}, "ideas:edges"), ({"backbone": "ideas:Model"}, "ideas:Model")],
)
def test_an_edited_plugin_is_named(study, capsys, embedding, plugin):
    build_embeddings(study, **embedding)
    (study / "ideas.py").write_text(IDEAS.format(divisor=30))
    assert f"differs in the code of {plugin}\n" in command(capsys, study, "status", "embeddings")
    assert "total" in command(capsys, study, "plan")


def test_another_plugin_is_not_called_an_edit(study, capsys):
    build_embeddings(study, backbone="ideas:Model")
    set_params(study, embedding={"backbone": "ideas:Other"})
    assert 'differs in backbone ("ideas:Model" before, "ideas:Other" now)\n' in command(
        capsys, study, "status"
    )


def test_a_changed_file_of_features_is_named(study, capsys):
    images = [*lab.IMAGES["train"], *lab.IMAGES["test"]]
    np.savez(study / "features.npz", image=images, features=np.ones((len(images), 4)))
    build_embeddings(study, backbone="features.npz")
    np.savez(study / "features.npz", image=images, features=np.ones((len(images), 5)))
    assert "differs in the file features.npz\n" in command(capsys, study, "status")
    assert "Nothing to download." in command(capsys, study, "plan")
