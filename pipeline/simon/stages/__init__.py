"""The pipeline. Each stage has a file or a folder here, and plan.py joins them.

    recordings - epochs ----------------------------------------------+
    images - stimuli -+- mattes ---+- fixations - views - embeddings -+- runs
                      +- saliency -+

`trials` is `epochs` without the averaging, `patches` feeds the light `dinov2` mattes and saliency, and
`captions` embeds the names of the concepts.
"""

from importlib import import_module

from simon.stages.common.stage import Stage

# Each comes after those that it reads. The module of each name defines `STAGE`.
_PIPELINE = (
    "epochs",
    "trials",
    "stimuli",
    "patches",
    "mattes",
    "saliency",
    "fixations",
    "views",
    "embeddings",
    "captions",
    "runs",
)
STAGES: dict[str, Stage] = {name: import_module(f"simon.stages.{name}").STAGE for name in _PIPELINE}
