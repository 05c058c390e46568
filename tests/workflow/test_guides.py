"""Follows each guide as a reader would, and checks the links between the pages."""

import re

import mne
import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import simon
from simon.stages.plan import Plan
from simon.workflow.scaffold import create_workspace
from simon.workflow.template import TEMPLATE
from support import lab
from support.workspaces import INTRA, artifacts, build_here, read, run, set_params

FENCED_BLOCK = re.compile(r"(<!-- not run -->\n)?```(\w*)\n(.*?)```", re.DOTALL)


def follow(guide, root):
    """Carry out a guide's blocks in a workspace. Return its commands' output, and its Python's variables.

    YAML is merged into params.yaml. A block that starts with the comment `# name.ext` is saved as a file of
    that name. A block that follows the line `<!-- not run -->` is skipped.
    """
    output, names = "", {}
    for is_skipped, language, text in FENCED_BLOCK.findall((TEMPLATE / "docs" / guide).read_text()):
        if is_skipped:
            continue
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


def prose(page):
    return FENCED_BLOCK.sub("", page.read_text())


def anchors(page):
    """Return the anchor that GitHub gives each heading."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_relative_link_and_anchor_resolves():
    broken = []
    for page in [TEMPLATE / "README.md", *sorted(TEMPLATE.glob("docs/*.md"))]:
        for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
            if "://" in link:
                continue
            path, _, anchor = link.partition("#")
            linked = page.parent / path if path else page
            if not linked.exists() or (anchor and anchor not in anchors(linked)):
                broken.append(f"{page.name}: {link}")
    assert not broken, "\n".join(broken)


def test_tutorial(built):
    before = artifacts(built)
    output, names = follow("tutorial.md", built)
    assert 'results/intra/sub-01.json: it differs in intra.channels ("OP" before, "F" now)' in output

    # Only three models are new: the frontal one of sub-01, which is trained once, and both of sub-02.
    assert [path.split("/")[0] for path in artifacts(built) - before] == ["runs"] * 3
    assert read(built / INTRA) == names["result"]
    frontal = read(built / "results/frontal/intra/sub-01.json")
    assert "Fp1" in frontal["channels"]

    table = names["table"].set_index("method")
    assert table["sub-01_top1"].to_dict() == pytest.approx(
        {"simon": names["result"]["top1"], "frontal": frontal["top1"]}, abs=0.01
    )
    assert table.top1_difference.notna().to_dict() == {"simon": False, "frontal": True}
    assert (built / "results/paper/front-or-back.tex").exists()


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


def test_own_ideas(built):
    set_params(built, subjects=["sub-01"])
    follow("own-ideas.md", built)
    table = pd.read_csv(built / "results/paper/my-table.csv")
    assert table.method.tolist() == ["simon", "hyfi", "mine"]
    assert table.top1.notna().all()

    # The guide's other methods train too. One backbone for all of them saves running CLIP.
    set_params(built, embedding={"backbone": "colours:Layout"})
    for method in ("bright-spots", "colour-layout", "row-colours"):
        build_here(built, Plan(built, method).run("intra", "sub-01"))
        assert simon.open(built, method).result("intra", "sub-01")["gallery_size"] == 3
