import re
from typing import Literal, get_args, get_origin

import pytest

from simon.config.params import Params
from simon.config.reference import COMMAND, render_files
from simon.config.settings import Settings
from simon.core.schema import Section
from simon.datasets.registry import check_dataset_settings
from simon.vision.choices import FILTER_SIZES
from simon.workflow.template import TEMPLATE


def described_fields():
    for name, field in Settings.model_fields.items():
        if not isinstance(field.default, Section):
            yield name, field
        elif name != "inter":  # It shares the descriptions of `intra`.
            for key, inner in type(field.default).model_fields.items():
                yield f"{name}.{key}", inner


@pytest.mark.parametrize("name", ["params.yaml", "docs/settings.md"])
def test_the_committed_file_is_the_generated_one(name):
    assert (TEMPLATE / name).read_text() == render_files()[name], f"Run `{COMMAND}`."


def test_each_setting_has_a_summary_that_names_its_choices():
    for name, field in described_fields():
        assert field.title, name
        assert field.title.endswith("."), name
        assert "](" not in field.title, f"{name}: a link would end up in params.yaml"
        if get_origin(field.annotation) is Literal:
            assert all(f"`{choice}`" in field.title for choice in get_args(field.annotation)), name


def test_the_page_lists_every_view():
    page = render_files()["docs/settings.md"]
    assert all(re.search(rf"^\| `{view}[ `]", page, re.MULTILINE) for view in FILTER_SIZES)


def test_the_examples_of_the_page_are_valid(tmp_path):
    examples = re.findall(r"```yaml\n(.+?)```", render_files()["docs/settings.md"], re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "params.yaml").write_text(example)
        Params(tmp_path, check_dataset_settings)
