"""Writes the generated files into the checkout that holds this package."""

import sys
from pathlib import Path

import simon
from simon.config.reference import render_files

# The current folder is not used, since it may be a workspace with a params.yaml of its own.
repository = Path(simon.__file__).parents[2]
if not (repository / "docs/settings.md").is_file():
    sys.exit("This command rewrites SIMON's own params.yaml and docs, so it needs a checkout of its source.")
for name, text in render_files().items():
    (repository / name).write_text(text, "utf-8")
    print(repository / name)
