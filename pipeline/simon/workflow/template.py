"""Where the Snakefile, its rules and a new workspace's other files are."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package. A checkout has them at its top.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
SNAKEFILE = str(TEMPLATE / "Snakefile")
