import pytest

from simon.config.layers import overrides_of, stack
from simon.config.params import Params, built_in
from simon.config.settings import Settings
from simon.core.errors import SimonError
from simon.core.files import digest
from simon.datasets.registry import check_dataset_settings


def read_params(folder, text):
    (folder / "params.yaml").write_text(text)
    return Params(folder, check_dataset_settings)


def test_plugins_keep_their_letter_case(tmp_path):
    text = """
    embedding: {views: [Foveated, "Ideas:Edges"], backbone: lab.nets:Model, weights: model.pt}
    matte: {model: ideas:Mask}
    saliency: {model: " ideas:Map "}
    fixations: {sampler: ideas:Gaze}
    """
    settings = read_params(tmp_path, text).settings()
    assert settings.embedding.views == ["foveated", "Ideas:Edges"]
    assert (settings.embedding.backbone, settings.embedding.weights) == ("lab.nets:Model", "model.pt")
    assert (settings.matte.model, settings.saliency.model) == ("ideas:Mask", "ideas:Map")
    assert settings.fixations.sampler == "ideas:Gaze"


def test_a_file_of_features_is_one_view_in_every_method(tmp_path):
    params = read_params(tmp_path, "embedding: {backbone: my features/DINO.npz}")
    for method, overrides in built_in("methods").items():
        if method == "mid-layer":
            with pytest.raises(SimonError, match="a file of features has no layers"):
                params.settings(method)
        elif "backbone" in overrides.get("embedding", {}):
            assert params.settings(method) == params.published(method)
        else:
            settings = params.settings(method)
            assert settings.embedding.backbone == "my features/DINO.npz"
            assert settings.embedding.views == ["sharp"]
            assert settings.alignment.combine in ("mean", "feature-mixture")


def test_another_backbone_gets_its_views_back(tmp_path):
    params = read_params(tmp_path, "embedding: {backbone: features.npz}")
    assert params.settings(cell=overrides_of({"embedding.backbone": "RN50"})) == Settings()


def test_a_file_of_features_needs_no_other_setting():
    settings = Settings.model_validate({"embedding": {"backbone": "features.npz"}})
    assert (settings.embedding.views, settings.alignment.combine) == (["sharp"], "mean")


def test_a_plugin_does_not_inherit_weights(tmp_path):
    params = read_params(tmp_path, "{matte: {weights: a.pt}, methods: {mine: {matte: {model: ideas:mask}}}}")
    assert params.settings("mine").matte.weights is None


def test_loss_terms_merge_between_layers(tmp_path):
    text = """
    alignment: {extra_losses: {ideas:a: 1, ideas:b: 2}}
    methods: {mine: {alignment: {extra_losses: {ideas:a: 0, ideas:c: 3}}}}
    """
    alignment = read_params(tmp_path, text).settings("mine").alignment
    assert alignment.for_recipe()["extra_losses"] == {"ideas:b": 2, "ideas:c": 3}


def test_the_linear_baseline_leaves_out_loss_terms(tmp_path):
    params = read_params(tmp_path, "alignment: {extra_losses: {ideas:a: 1}}")
    assert params.settings("ridge") == params.published("ridge")
    with_term = params.settings("ridge", {"alignment": {"extra_losses": {"ideas:b": 1}}})
    with pytest.raises(SimonError, match=r"takes no alignment\.extra_losses"):
        with_term.check_closed_form("intra")


@pytest.mark.parametrize("terms", [{}, {"ideas:rsa": 0.1}])
def test_a_grid_cell_has_exactly_its_own_loss_terms(tmp_path, terms):
    params = read_params(tmp_path, "alignment: {extra_losses: {ideas:a: 1}}")
    on_axis = overrides_of({"alignment.extra_losses": terms})
    cell = stack({"alignment": {"extra_losses": {"ideas:b": 1}}}, on_axis)
    assert params.settings(cell=cell).alignment.extra_losses == terms
    # Plans are cached by this digest.
    assert digest(on_axis) != digest({"alignment": {"extra_losses": terms}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("matte: {model: ideas:mask, weights: a.pt}", "ideas:mask takes no weights"),
        ("saliency: {model: ideas:map, weights: a.pt}", "ideas:map takes no weights"),
        ("embedding: {backbone: f.npz, weights: a.pt}", "features takes no weights"),
        ("embedding: {backbone: f.npz, views: [ideas:edges]}", "cannot take the view ideas:edges"),
        ("embedding: {backbone: f.npz, layer: 2}", "features has no layers"),
        ("embedding: {backbone: f.npz, pooling: grid}", "features has no patches"),
        ("{embedding: {backbone: f.npz}, alignment: {caption_weight: 0.1}}", "needs a CLIP backbone"),
        ("embedding: {views: [foveated, ideas: edges]}", 'no space after its colon, as in "ideas:edges"'),
        ("embedding:\n  backbone: ideas: Model", "leave out the space after its colon"),
        ('embedding: {views: [foveated, "ideas: edges"]}', "not a plug-in's name"),
        ("matte: {model: my-ideas:mask}", "no space, slash or hyphen"),
        ("embedding: {views: [foveated, blur:31]}", "as in `blur 31`"),
        ("embedding: {views: [foveated, blur: 31]}", "as in `blur 31`"),
        ("alignment: {extra_losses: [ideas:rsa]}", "each term with its weight"),
        ("alignment: {extra_losses: {ideas:rsa}}", "ideas:rsa has no number"),
        ("alignment: {extra_losses: {ideas:rsa: -1}}", "greater than or equal to 0"),
    ],
)
def test_a_mistake_with_a_plugin_is_named(tmp_path, text, message):
    with pytest.raises(SimonError, match=message):
        read_params(tmp_path, text)
