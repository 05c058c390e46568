import re

import pytest
from pydantic import BaseModel
from ruamel.yaml import YAML

from simon.config.params import Params
from simon.config.settings import PROTOCOLS, Settings
from simon.core.errors import SimonError
from simon.datasets.registry import check_dataset_settings
from simon.workflow.template import TEMPLATE


def load(folder, text, method=None):
    (folder / "params.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Params(folder, check_dataset_settings).settings(method)


def test_params_yaml_writes_out_every_default():
    assert YAML(typ="safe").load(TEMPLATE / "params.yaml") == Settings().model_dump()


def setting_names():
    """Return each setting's whole name, such as `matte.weights`."""
    names = set()
    for name, value in Settings():
        if isinstance(value, BaseModel):
            names |= {f"{name}.{key}" for key in type(value).model_fields}
        else:
            names.add(name)
    return names


def documented_names(page):
    """Return the names in the first column of the page's tables of settings."""
    names = set()
    for table in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE):
        heading, *rows = [line.split("|")[1].strip() for line in table.splitlines()]
        listed = re.findall("`(.+?)`", " ".join(rows))
        if heading == "Setting":
            names.update(listed)
        elif heading == "Key":  # One table serves both protocols.
            names.update(f"{protocol}.{key}" for protocol in PROTOCOLS for key in listed)
    return names


def test_the_documented_settings_are_those_that_exist():
    assert documented_names((TEMPLATE / "docs/settings.md").read_text()) == setting_names()


@pytest.mark.parametrize(
    ("row", "lost"),
    [("saliency.weights", {"saliency.weights"}), ("epochs", {"intra.epochs", "inter.epochs"})],
)
def test_a_name_that_ends_alike_does_not_document_a_setting(row, lost):
    lines = (TEMPLATE / "docs/settings.md").read_text().splitlines(keepends=True)
    page = "".join(line for line in lines if not line.startswith(f"| `{row}` |"))
    assert setting_names() - documented_names(page) == lost


@pytest.mark.parametrize("text", ["", "# nothing\n", "intra:\nforce:\n", "inter: {epochs: Auto}"])
def test_omitted_settings_take_their_defaults(tmp_path, text):
    assert load(tmp_path, text) == Settings()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_as_people_type_and_save_it(tmp_path, encoding):
    typed = "intra:\r\n  learning_rate: 1e-4\r\n  encoder: TSConv\r\n  channels: [oz, PZ]\r\n"
    clean = "intra: {learning_rate: 0.0001, encoder: tsconv, channels: [Pz, Oz]}"
    assert load(tmp_path, typed.encode(encoding)) == load(tmp_path, clean)


def test_later_layers_win(tmp_path):
    text = """
    intra: {epochs: 1, batch_size: 2, channels: [Oz, Pz]}
    methods: {mine: {intra: {epochs: 3, batch_size: 4, channels: [O1]}}}
    force: {intra: {epochs: 5}}
    """
    settings = load(tmp_path, text, "mine")
    assert (settings.intra.epochs, settings.intra.batch_size, settings.intra.channels) == (5, 4, ["O1"])
    assert settings.inter == Settings().inter


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fixation: {count: 2}", "unknown setting 'fixation'. Did you mean fixations"),
        ("intra: {learning_rat: 1}", "intra: unknown setting 'learning_rat'. Did you mean learning_rate"),
        ("force: {intra: {epoch: 1}}", "under force: intra: .*Did you mean epochs"),
        ("methods: {mine: {sed: 1}}", "the method mine: .*Did you mean seed"),
        ("matte: {model: dino}", "matte.model: .*Did you mean dinov2"),
        ("matte: dinov2", "matte: expected settings such as `model: ...`"),
        ("fixations: {count: 0}", "fixations.count: .*greater than or equal to 1, not 0"),
        ("fixations: {count: true}", "count cannot be true"),
        ("intra: {learning_rate: .nan}", "intra.learning_rate: .*finite"),
        ("intra: {channels: [Oz, Fz]}", "'Fz' is not a choice"),
        ("intra: {residual_gain: 0.5}", "for the encoder gated-eegproject"),
        ("subjects: [sub-01, sub-01]", "sub-01 is listed twice"),
        ("subjects: [../sub-01]", "subjects"),
        ("embedding: {views: [foveated, blur 30]}", "30 is not odd"),
        ("embedding: {views: [blurr 3, sharp]}", "Did you mean blur"),
        ("embedding: {views: [sharp]}", "interpolate` takes 2 of embedding.views, not 1"),
        ("intra: {window: [0, 200]}", "in seconds"),
        ("epochs: {filter: [30, 1]}", "a lower and a higher edge"),
        ("epochs: {reject: 1.0e-4}", "a limit in microvolts"),
        ("seed: 1\nseed: 2", "duplicate key"),
        ("intra: {epochs: [", "not valid YAML"),
        ("{dataset: {name: things-eeg2-preprocessed}, epochs: {test_repetitions: 5}}", "already cut"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(SimonError, match=message):
        load(tmp_path, text)


def test_the_conda_environment_has_the_locked_versions():
    pinned = YAML(typ="safe").load(TEMPLATE / "envs/simon.yaml")["dependencies"][-1]["pip"]
    assert set(pinned) <= set((TEMPLATE / "envs/lock.txt").read_text().splitlines())
