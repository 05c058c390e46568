"""An image's work is done once, whatever its labels and its neighbours, and what is reused is never stale."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import simon
from simon.api import gallery_cache
from simon.artifacts import store
from simon.artifacts.artifact import Artifact, with_ancestors
from simon.artifacts.jobs import job as jobs
from simon.artifacts.jobs.job import Part
from simon.artifacts.jobs.rows import fill_by_image
from simon.artifacts.records import DONE, DONE_COPY
from simon.artifacts.reuse import copying
from simon.core.files import write_json
from simon.networks.backbones import clip_text
from simon.stages import STAGES
from simon.stages.common.build import build, build_part
from simon.stages.common.reuse import images_to_compute
from simon.stages.plan import Plan
from support import DATA, lab
from support.workspaces import build_here, command, read, run, set_params

IDEAS = """\
import torch

def mask(images):
    return images.mean(3) > 255 * (images[0, 0, 0, 0] % 2)

def bright(images):
    return images.mean(3) / 255

def model():
    return torch.nn.Sequential(torch.nn.Conv2d(3, 4, 112, 112), torch.nn.Flatten())
"""
FIRST, NEW = "images/train/t0.png", "images/train/new.png"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("reuse")
    lab.write_lab_with_ideas(
        root,
        IDEAS,
        matte={"model": "ideas:mask"},
        saliency={"model": "ideas:bright"},
        embedding={"backbone": "ideas:model", "views": ["foveated", "sharp"]},
        intra={"epochs": 1},
    )
    build_here(root, Plan(root).run("intra", "anna"))
    return root


@pytest.fixture
def root(original, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMON_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(original, tmp_path / "study")


def image_side(root):
    return list(with_ancestors(Plan(root).embeddings).values())


def computed(root):
    """Build the image side, and return how many images each artifact computed."""
    for artifact in image_side(root):
        build_here(root, artifact)
    return [read(root / artifact.done)["images_computed"] for artifact in image_side(root)]


def assert_as_if_fresh(root):
    fresh = root.with_name("fresh")
    shutil.copytree(root, fresh, ignore=shutil.ignore_patterns(*STAGES))
    computed(fresh)
    for artifact in image_side(root):
        ours, theirs = read(root / artifact.done), read(fresh / artifact.done)
        for note in ("dtype", "depth", "images_without_foreground", "checked_for_copies", "simulated"):
            assert ours.get(note) == theirs.get(note)
        assert ours["files"].keys() == theirs["files"].keys()
        for file, entry in ours["files"].items():
            # A network's rounding depends on its batch.
            assert entry == theirs["files"][file] or file.startswith("embeddings.zarr/embeddings/c/")
    np.testing.assert_allclose(simon.open(root).embeddings(), simon.open(fresh).embeddings(), atol=1e-5)


def move_to_the_test_split(root):
    lab.edit_table(root, lambda rows: rows.assign(split=rows.split.mask(rows.image == FIRST, "test")))


def write_picture(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(5, 5, 3), dtype=np.uint8)).save(path)


def show_instead(root, old, new, count=2):
    def change(rows):
        rows.loc[rows.index[rows.image == old][:count], "image"] = new
        return rows

    lab.edit_table(root, change)


def as_the_first_release_stored_them(root):
    for listing in root.glob("data/*/*/images.json"):
        record = read(listing.with_name(DONE))
        del record["files"][listing.name], record["stimuli"], record["input_arithmetic"]
        listing.unlink()
        for name in (DONE, DONE_COPY):
            write_json(listing.with_name(name), record)


def forbid_networks(monkeypatch):
    for name in STAGES.keys() - {"stimuli", "epochs", "runs"}:
        monkeypatch.setattr(STAGES[name], "build", lambda job: pytest.fail(f"{job.artifact.stage} ran"))


def test_a_new_split_runs_nothing_and_gives_what_a_fresh_build_gives(root, monkeypatch):
    move_to_the_test_split(root)
    assert list(images_to_compute(root, image_side(root)).values()) == [0] * 7
    with monkeypatch.context() as patch:
        forbid_networks(patch)
        assert computed(root) == [0] * 7
    assert read(root / Plan(root).mattes.done)["images_reused"] == 9
    assert read(root / Plan(root).fixations.done)["images_without_foreground"]
    assert_as_if_fresh(root)


def test_a_new_image_and_a_changed_one_are_all_that_is_computed(root):
    write_picture(root / lab.FOLDER / NEW, seed=0)
    show_instead(root, FIRST, NEW)
    write_picture(root / lab.FOLDER / "images/train/t3.png", seed=1)
    assert list(images_to_compute(root, image_side(root)).values()) == [2] * 7
    assert computed(root) == [2] * 7
    assert_as_if_fresh(root)


def test_a_copy_is_computed_only_where_its_id_seeds_something(root):
    shutil.copy(root / lab.FOLDER / FIRST, root / lab.FOLDER / NEW)
    show_instead(root, FIRST, NEW)
    assert computed(root) == [0, 1, 1, 1, 1, 1, 0]  # The stimuli come first, and the sharp view last.
    assert_as_if_fresh(root)


def test_an_edited_plugin_and_a_new_revision_reuse_nothing_that_follows_them(root, monkeypatch):
    move_to_the_test_split(root)
    (root / "ideas.py").write_text(IDEAS.replace("/ 255", "/ 300"))
    monkeypatch.setattr(STAGES["stimuli"], "revision", 2)
    monkeypatch.setattr(STAGES["embeddings"], "revision", 2)
    assert computed(root) == [9, 0, 9, 9, 9, 9, 9]


def test_a_plugin_whose_own_file_has_changed_is_not_mixed_with_its_old_results(root):
    with (root / "ideas.py").open("a") as ideas:
        ideas.write(
            f"\ndef above(images):\n    return images.mean(3) > int(open({str(root / 'level')!r}).read())\n"
        )
    (root / "level").write_text("100")
    set_params(root, matte={"model": "ideas:above"})
    computed(root)
    (root / "level").write_text("150")
    write_picture(root / lab.FOLDER / FIRST, seed=7)
    computed(root)
    assert read(root / Plan(root).fixations.done)["images_reused"] == 0
    assert read(root / Plan(root).saliency.done)["images_computed"] == 1
    assert_as_if_fresh(root)


def test_pulled_artifacts_are_donors_without_their_stimuli(root):
    for stage in ("stimuli", "views"):
        shutil.rmtree(root / "data" / stage)
    move_to_the_test_split(root)
    assert computed(root) == [9, 0, 0, 0, 9, 0, 0]


@pytest.mark.parametrize("is_old", [False, True])
def test_prune_keeps_donors_until_their_rows_are_taken(root, capsys, is_old):
    if is_old:
        as_the_first_release_stored_them(root)
    mattes = Plan(root).mattes
    move_to_the_test_split(root)
    command(capsys, root, "prune", "--delete")
    assert computed(root)[1:] == [0] * 6
    command(capsys, root, "prune", "--delete")
    assert not mattes.is_finished(root)


def test_planning_counts_without_numpy(root):
    move_to_the_test_split(root)
    script = (
        "import pathlib, sys; from simon.stages.plan import Plan;"
        "from simon.stages.common.reuse import images_to_compute; root = pathlib.Path();"
        "counts = images_to_compute(root, Plan(root).embeddings);"
        "print(*counts.values(), {'torch', 'numpy'} & set(sys.modules))"
    )
    assert run(root, sys.executable, "-c", script) == "0 0 set()\n"


def test_the_first_releases_own_artifacts_serve_another_study(tmp_path, monkeypatch):
    shutil.unpack_archive(DATA / "stored" / "format-1.zip", tmp_path)
    before = simon.open(tmp_path).embeddings().load()
    stimuli = simon.open(tmp_path).stimuli()
    lab.write_lab(tmp_path)
    images = [*lab.IMAGES["test"][:2], *lab.IMAGES["train"][:2]]
    lab.edit_table(tmp_path, lambda rows: rows[rows.image.isin(images)])
    for image, pixels in zip(images, stimuli.values, strict=True):
        Image.fromarray(pixels).save(tmp_path / lab.FOLDER / image)
    forbid_networks(monkeypatch)
    assert not any(computed(tmp_path)[1:])
    after = simon.open(tmp_path).embeddings()
    np.testing.assert_array_equal(after.sel(image=images), before)
    assert not after.attrs["simulated"]  # The mark is of the new study's own files.


def test_a_gallery_takes_the_workspaces_rows_and_keeps_only_its_latest_embeddings(root, capsys, monkeypatch):
    def kept():
        return [done.parts[-3] for done in root.parent.glob(f"cache/galleries/data/*/*/{DONE}")]

    decoder, folder = simon.open(root).decoder("intra", "anna"), root / lab.FOLDER / "images/test"
    with monkeypatch.context() as patch:
        forbid_networks(patch)
        decoder.gallery(folder)
    for seed in range(2):
        write_picture(folder / f"new-{seed}.png", seed)
        capsys.readouterr()
        assert len(decoder.gallery(folder)) == 4 + seed
        assert set(re.findall(r"\d+/(\d+) \[", capsys.readouterr().err)) == {"1"}
        assert kept() == ["embeddings"] * 2

    monkeypatch.setattr(gallery_cache, "_MOST_BYTES", 0)
    write_picture(root / "photos/other.png", seed=5)
    decoder.gallery(root / "photos")
    assert kept() == ["embeddings"] * 2


def test_a_gallery_computes_what_a_damaged_workspace_cannot_give(root):
    workspace = simon.open(root)
    wanted = -workspace.distances("intra", "anna").load()
    for shard in root.glob("data/embeddings/*/embeddings.zarr/embeddings/c/0/0"):
        flip_first_bit(shard)
    decoder = workspace.decoder("intra", "anna")
    scores = decoder.scores(workspace.epochs("anna", "test"), root / lab.FOLDER / "images/test")
    np.testing.assert_allclose(scores, wanted, rtol=1e-4, atol=1e-5)


class Sums:
    """A study of small shards, whose mattes and saliency are each image's sum of pixels."""

    def __init__(self, root, monkeypatch):
        self.root, self.computed = root, []
        self.dtype, self.weights, self.stop_after = "float32", "first", None
        monkeypatch.setattr(store, "SHARD_ROWS", 4)
        monkeypatch.setattr(jobs, "CHECKPOINT_SECONDS", -1)
        monkeypatch.setattr(STAGES["mattes"], "build", self.work)
        monkeypatch.setattr(STAGES["saliency"], "build", self.work)
        set_params(root, dataset={"name": "things-eeg2"})

    def plan(self, seeds):
        """Return the mattes of the pictures with these seeds, in this order."""
        folder = self.root / "data/inputs/things-eeg2"
        shutil.rmtree(folder, ignore_errors=True)
        for number, seed in enumerate(seeds):
            write_picture(folder / f"training_images/00001_a/{number:02}.png", seed)
        write_picture(folder / "test_images/00001_b/0.png", 99)
        stimuli = Plan(self.root).stimuli
        build(self.root, stimuli)
        return Artifact(stage="mattes", inputs={"stimuli": stimuli})

    def work(self, job):
        job.ran_on("cpu", self.dtype)
        job.notes["weights_sha256"] = self.weights
        values = job.open(next(iter(job.artifact.inputs)))
        labels = store.labels_along(values, "image")
        fill_by_image(job, {job.artifact.stage: ()}, labels, lambda rows: (values[rows].values,), self.add, 1)

    def add(self, batch):
        if len(self.computed) == self.stop_after:
            raise KeyboardInterrupt
        self.computed.append(batch.sum())
        return [np.array([batch.sum()])]

    def build(self, artifact):
        """Return how many images were computed, once the artifact is seen to be right."""
        self.computed = []
        build(self.root, artifact)
        stimuli = store.read(self.root / next(iter(artifact.lineage())).path / "stimuli.zarr")
        built = store.read_finished(self.root / artifact.path, artifact.stage)
        np.testing.assert_array_equal(built, stimuli.values.sum((1, 2, 3)))
        assert read(self.root / artifact.done)["images_computed"] == len(self.computed)
        return len(self.computed)


@pytest.fixture
def sums(tmp_path, monkeypatch):
    return Sums(tmp_path, monkeypatch)


def flip_first_bit(path):
    content = bytearray(path.read_bytes())
    content[0] ^= 1
    path.write_bytes(content)


def test_rows_come_from_several_donors_in_any_order_and_twins_are_computed_once(sums, monkeypatch):
    monkeypatch.setattr(copying, "_BLOCK_BYTES", 64)
    assert sums.build(sums.plan(range(6))) == 7
    assert sums.build(sums.plan(range(6, 9))) == 3
    assert sums.build(sums.plan([8, 20, 0, 5, 21, 3, 20, 7, 0, 21, 1, 22])) == 3


@pytest.mark.parametrize("new_images", [0, 1])
@pytest.mark.parametrize(
    "damage", [flip_first_bit, Path.unlink, None], ids=["flipped", "deleted", "vanishing"]
)
def test_a_damaged_donor_is_computed_again(sums, monkeypatch, damage, new_images):
    donor = sums.plan(range(6))
    sums.build(donor)
    shard, gather = sums.root / donor.path / "mattes.zarr/mattes/c/1", copying._gather
    mattes = sums.plan(range(6 + new_images)[::-1])
    if damage:
        damage(shard)
    else:
        monkeypatch.setattr(copying, "_gather", lambda *given: (shard.unlink(), gather(*given)))
    assert sums.build(mattes) == 7 + new_images


@pytest.mark.parametrize(("name", "other"), [("dtype", "bfloat16"), ("weights", "second")])
def test_an_artifact_has_one_arithmetic_and_so_have_those_made_from_it(sums, name, other):
    def build_both(seeds):
        mattes = sums.plan(seeds)
        return sums.build(mattes), Artifact(stage="saliency", inputs={"mattes": mattes})

    usual = getattr(sums, name)
    sums.build(build_both([0, 1])[1])
    setattr(sums, name, other)
    n_computed, saliency = build_both([1, 0])  # All rows are there, so this machine's format is not asked.
    assert n_computed == 0
    assert usual in read(sums.root / saliency.inputs["mattes"].done).values()

    n_computed, saliency = build_both([0, 1, 2])
    assert n_computed == 4
    setattr(sums, name, usual)
    assert sums.build(saliency) == 4


@pytest.mark.parametrize("loses_donor", [False, True])
def test_a_stopped_job_and_parts_go_on_between_reused_rows(sums, loses_donor):
    donor = sums.plan(range(5))
    sums.build(donor)
    mattes = sums.plan([0, 10, 1, 11, 12, 2, 13, 3, 14, 4, 10])
    sums.computed, sums.stop_after = [], 1
    with pytest.raises(KeyboardInterrupt):
        build(sums.root, mattes)
    sums.stop_after = None
    build_part(sums.root, mattes, Part(1, 2))
    assert len(sums.computed) == 3
    if loses_donor:
        shutil.rmtree(sums.root / donor.path)
    assert sums.build(mattes) == 2 + 6 * loses_donor


def test_a_caption_follows_its_concept_and_not_its_picture(root, monkeypatch):
    def embed_texts(texts, *_):
        embedded.append([text.split()[-1] for text in texts])
        return torch.tensor([[ord(text[-2]), ord(text[-1])] for text in texts]).float()

    embedded = []
    monkeypatch.setattr(clip_text, "embed_texts", embed_texts)
    monkeypatch.setattr(jobs.Job, "weights", lambda job: None)
    set_params(root, embedding={"backbone": "RN50"})
    build_here(root, Plan(root).captions)
    concepts = {image: Path(image).stem for images in lab.IMAGES.values() for image in images}
    concepts |= {FIRST: "ox", "images/train/t1.png": "t2"}
    lab.edit_table(root, lambda rows: rows.assign(concept=rows.image.map(concepts)))
    captions = store.read(build_here(root, Plan(root).captions) / "captions.zarr")
    assert embedded[1:] == [["ox"]]
    assert captions.values.tolist() == [list(concepts[image].encode()) for image in captions.image.values]
