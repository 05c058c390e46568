"""What Hugging Face says of its files, asked through its own client."""

import re
from http import HTTPStatus
from pathlib import Path
from typing import Any

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalEntryNotFoundError
from huggingface_hub.utils import httpx

from simon.artifacts.downloads import transfer
from simon.core.errors import SimonError
from simon.core.files import read_json
from simon.networks.hub_file import hub_endpoint


def require_network(repository: str) -> None:
    if constants.HF_HUB_OFFLINE:
        raise SimonError(f"{repository} is in no cache, and HF_HUB_OFFLINE is set.")


def has_file(url: str) -> bool:
    """Return False if the hub has no such file, and raise if it refuses or cannot be reached."""
    try:
        get_hf_file_metadata(url, timeout=transfer.STALL_SECONDS)
    except HfHubHTTPError as error:
        if error.response.status_code == HTTPStatus.NOT_FOUND:
            return False
        # A busy hub is no refusal, since the download will wait for it.
        if not transfer.is_temporary(error.response.status_code):
            raise _explained(url, error) from None
    except httpx.HTTPError as error:
        raise _explained(url, error) from None
    return True


def stated_sha256(url: str) -> str:
    """Return the checksum that the hub gives for a large file, wherever its repository has moved."""
    try:
        etag = get_hf_file_metadata(url, timeout=transfer.STALL_SECONDS, retry_on_errors=True).etag
    except httpx.HTTPError as error:
        raise _explained(url, error) from None
    if etag is None or not re.fullmatch("[0-9a-f]{64}", etag):
        raise SimonError(f"The hub states no SHA-256 for {url}, so a download could not be checked.")
    return etag


def read_configuration(repository: str, name: str) -> Any:
    """Return a repository's JSON file. The hub is asked only if its client's cache lacks the file."""
    try:
        path = try_to_load_from_cache(repository, name)
        if not isinstance(path, str):
            path = hf_hub_download(repository, name, endpoint=hub_endpoint())
    except HFValidationError as error:
        raise SimonError(str(error)) from None
    except LocalEntryNotFoundError as error:
        # The client reports a refusal, a failed connection and offline mode alike, each with its cause.
        if isinstance(error.__cause__, httpx.HTTPError):
            raise _explained(f"{name} of {repository}", error.__cause__) from None
        raise SimonError(f"{name} of {repository} is in no cache. {error.__cause__ or error}") from None
    except httpx.HTTPError as error:
        raise _explained(f"{name} of {repository}", error) from None
    return read_json(Path(path))


def _explained(wanted: str, error: httpx.HTTPError) -> SimonError:
    if not isinstance(error, HfHubHTTPError):
        return SimonError(f"Cannot reach {wanted}: the connection failed ({type(error).__name__}).")
    status = error.response.status_code
    message = f"Cannot get {wanted}: the hub answered {status} {error.response.reason_phrase}."
    if status == HTTPStatus.NOT_FOUND:
        return transfer.NotFoundError(message)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        message += " If the repository is private or gated, set HF_TOKEN to a token that may read it."
    return SimonError(message)
