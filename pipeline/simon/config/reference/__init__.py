"""Writes params.yaml and docs/settings.md from the settings' own descriptions."""

from simon.config.reference.page import render_page
from simon.config.reference.params_file import render_params

COMMAND = "python -m simon.config.reference"


def render_files() -> dict[str, str]:
    """Return the text of each generated file, by its path in the repository."""
    return {"params.yaml": render_params(), "docs/settings.md": render_page()}
