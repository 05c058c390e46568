"""Writes the generated files into the checkout that holds this package."""

import sys
from pathlib import Path

from simon.config.reference import render_files

# The current folder is not used, since it may be a workspace with a params.yaml of its own.
repository = Path(__file__).parents[4]  # This file is in pipeline/simon/config/reference/.
if not (repository / "docs/settings.md").is_file():
    sys.exit("This command rewrites SIMON's own params.yaml and docs, so it needs a checkout of its source.")
for name, text in render_files().items():
    (repository / name).write_text(text, "utf-8")
    print(repository / name)
