import shutil

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import simon
from simon.cli import main
from simon.core.errors import SimonError
from simon.stages.plan import Plan
from support.workspaces import INTRA, build_here, read, set_params


def test_every_artifact_is_a_labelled_array(built):
    workspace = simon.open(built)
    pixels = {"y": 224, "x": 224}
    for array, sizes in [
        (workspace.stimuli(), {**pixels, "colour": 3}),
        (workspace.patches(), {"map": 2, "patch_y": 16, "patch_x": 16}),
        (workspace.mattes(), pixels),
        (workspace.saliency(), pixels),
        (workspace.fixations(), {"fixation": 3, "axis": 2}),
        (workspace.views(), {"fixation": 3, **pixels, "colour": 3}),
        (workspace.embeddings(), {"view": 2, "feature": 1024}),
    ]:
        assert list(array.sizes.items()) == [("image", 11), *sizes.items()]
        assert array.attrs["simulated"] is True
        assert array.sel(image=workspace.epochs("sub-02", "test").image).split.values.tolist() == ["test"] * 3
    assert workspace.curves("inter", "sub-01").sizes == {"epoch": 2, "curve": 2}
    assert workspace.result("intra", "sub-01") == read(built / INTRA)


def test_a_stages_array_is_opened_by_its_name(built):
    workspace = simon.open(built)
    xr.testing.assert_identical(workspace.array("mattes"), workspace.mattes())
    with pytest.raises(SimonError, match="snakemake --cores 8 captions"):
        workspace.array("captions")
    with pytest.raises(SimonError, match=r"Did you mean mattes\?"):
        workspace.array("matte")
    with pytest.raises(SimonError, match="'epochs' is not a choice"):
        workspace.array("epochs")


def test_what_is_stored_is_what_the_public_functions_give(built):
    workspace = simon.open(built)
    images, mattes, saliency = (
        workspace.stimuli().values,
        workspace.mattes().values,
        workspace.saliency().values,
    )
    fixations = simon.vision.sample_fixations(mattes, saliency)
    np.testing.assert_array_equal(workspace.fixations(), fixations)
    np.testing.assert_allclose(
        workspace.views(), simon.vision.render_views(images, mattes, fixations), atol=1
    )


def test_views_that_are_not_stored_are_rendered_alike(built):
    set_params(built, methods={"variant": {"views": {"falloff": 1.2}}})
    foveated = "data/views", Plan(built).embeddings[0].path
    for path in foveated:
        shutil.rmtree(built / path)
    build_here(built, Plan(built).embeddings[0])  # here too, since the number of threads affects rounding
    stored, embeddings = simon.open(built).views().load(), simon.open(built).embeddings().load()
    for path in foveated:
        shutil.rmtree(built / path)
    set_params(built, views={"falloff": 2})
    build_here(built, Plan(built, "variant").embeddings[0])
    workspace = simon.open(built, method="variant")
    assert not (built / "data/views").exists()
    xr.testing.assert_equal(workspace.embeddings(), embeddings)
    for selection in ({"image": 3}, {"image": [9, 2], "fixation": 1, "x": slice(5, 50)}, {}):
        xr.testing.assert_allclose(workspace.views().isel(selection), stored.isel(selection), atol=1)


def test_other_settings_artifacts_are_not_passed_off_as_current(built):
    set_params(built, fixations={"count": 4})
    with pytest.raises(SimonError, match="snakemake --cores 8 fixations"):
        simon.open(built).fixations()


def test_a_missing_shard_is_not_read_as_zeros(built):
    next(built.glob("data/mattes/*/mattes.zarr/mattes/c/0/0/0")).unlink()
    with pytest.raises(SimonError, match=r"is missing.*simon verify --repair"):
        simon.open(built).mattes()


def test_a_finished_artifact_survives_the_loss_of_its_mark(built):
    done = built / Plan(built).embeddings[0].done
    record = read(done)
    done.unlink()
    build_here(built, Plan(built).embeddings[0])
    assert read(done) == record


def test_show_takes_an_id_or_a_name(built, capsys):
    image = simon.open(built).stimuli().image.values[-1]
    name = image.split("/")[-1].removesuffix(".jpg")
    for typed in (image, name):
        assert main(["show", typed, "--workspace", str(built)]) == 0
        assert capsys.readouterr().out == f"{built}/results/images/{name}.png\n"
    with Image.open(built / f"results/images/{name}.png") as picture:
        assert np.asarray(picture).std() > 10
    assert main(["show", name + "x", "--workspace", str(built)]) == 1
    assert f"Did you mean {name}?" in capsys.readouterr().err


def test_init_overwrites_nothing(tmp_path, capsys):
    (tmp_path / "params.yaml").write_text("seed: 1")
    assert main(["init", str(tmp_path)]) == 1
    assert "already has params.yaml" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["params.yaml"]
