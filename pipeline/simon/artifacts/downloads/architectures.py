"""Finds out, without torch, whether a backbone on the hub is a ResNet. Its name does not say."""

from simon.artifacts.receipts import Receipts
from simon.core.errors import SimonError
from simon.networks.catalogue import BACKBONES, HF_HUB

_CONFIGURATION = "open_clip_config.json"


class Architectures:
    def __init__(self, receipts: Receipts) -> None:
        self._receipts = receipts
        # A plan asks once for each run, and a hub that cannot be reached is slow to say so.
        self._failures: dict[str, SimonError] = {}

    def is_hub_resnet(self, backbone: str) -> bool:
        """Return whether `backbone` is CLIP's ResNet under an `hf-hub:` name.

        The answer is recorded with the inputs, so that a clone plans the same runs without the hub.
        """
        if not backbone.startswith(HF_HUB):
            return False
        repository = backbone.removeprefix(HF_HUB)
        for known in BACKBONES.values():
            if known.file and known.file.repository == repository:
                return known.is_resnet
        entry = f"architecture/{repository}"
        if entry not in self._receipts.entries:
            self._receipts.remember(entry, {"is_resnet": self._ask_once(repository)})
        return bool(self._receipts.entries[entry]["is_resnet"])

    def _ask_once(self, repository: str) -> bool:
        if repository not in self._failures:
            try:
                return _is_configured_as_resnet(repository)
            except SimonError as error:
                self._failures[repository] = SimonError(
                    f"The architecture of the backbone {HF_HUB}{repository} is not known. {error}"
                )
        raise self._failures[repository]


def _is_configured_as_resnet(repository: str) -> bool:
    """Follow open_clip, which builds its ResNet if `layers` is a list and no tower of timm's is named."""
    from simon.artifacts.downloads.hub import read_configuration

    configuration = read_configuration(repository, _CONFIGURATION)
    try:
        tower = configuration["model_cfg"]["vision_cfg"]
        return isinstance(tower.get("layers"), list) and not tower.get("timm_model_name")
    except (AttributeError, KeyError, TypeError):
        raise SimonError(f"Its {_CONFIGURATION} describes no image tower.") from None
