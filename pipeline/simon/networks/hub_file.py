"""The address of a network's published weights on Hugging Face."""

import os

from pydantic import BaseModel


def hub_endpoint() -> str:
    """Return the address of Hugging Face, or of the user's mirror of it."""
    return os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")


class HubFile(BaseModel, frozen=True):
    """A file on the Hugging Face hub. Where the name is not known, `names` has the candidates."""

    repository: str
    names: tuple[str, ...]
    revision: str = "main"
    sha256: str | None = None

    def url(self, name: str) -> str:
        return f"{hub_endpoint()}/{self.repository}/resolve/{self.revision}/{name}"
