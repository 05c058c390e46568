"""Downloads a file of figshare's from either of its addresses, and checks it against its published MD5."""

import sys
from pathlib import Path

import requests
from pydantic import BaseModel, TypeAdapter, ValidationError
from requests.adapters import HTTPAdapter, Retry

from simon.artifacts.downloads import transfer
from simon.artifacts.sources import Download, FigshareFile
from simon.core.errors import SimonError

_LARGEST_PAGE = 1000  # Unless it is asked for more, the API lists only ten files.
_BUSY = (429, 500, 502, 503, 504)


class _ListedFile(BaseModel):
    id: int
    computed_md5: str | None = None
    supplied_md5: str | None = None


def fetch_from_figshare(download: Download, file: FigshareFile, destination: Path) -> None:
    """Try the download's own address, and then the API's, which goes on from the bytes already here."""
    if destination.exists():
        return
    try:
        md5 = _published_md5(file)
    except SimonError as error:
        # An archive's own CRCs still notice damage, so a fault of the API need not stop the download.
        print(f"{error} {download.name} is checked only against its own CRCs.", file=sys.stderr)
        md5 = None
    failures = []
    for url in (download.url, f"{file.api}/file/download/{file.number}"):
        try:
            transfer.fetch(download.model_copy(update={"url": url}), destination, md5)
        except SimonError as error:
            failures.append(str(error))
        else:
            return
    raise SimonError("\n".join(failures))


def _published_md5(file: FigshareFile) -> str:
    url = f"{file.api}/articles/{file.article}/files?page_size={_LARGEST_PAGE}"
    retry = Retry(total=2, backoff_factor=1, status_forcelist=_BUSY, raise_on_status=False)
    try:
        with requests.Session() as session:
            session.mount(url, HTTPAdapter(max_retries=retry))
            response = session.get(url, timeout=transfer.STALL_SECONDS)
    except requests.RequestException as error:
        raise SimonError(f"Cannot reach {url}: the connection failed ({type(error).__name__}).") from None
    try:
        listed_files = TypeAdapter(list[_ListedFile]).validate_json(response.content)
    except ValidationError:
        raise SimonError(f"{url} answered {response.status_code}, with no list of files.") from None
    for listed in listed_files:
        md5 = listed.computed_md5 or listed.supplied_md5
        if listed.id == file.number and md5:
            return md5.lower()
    raise SimonError(f"{url} lists no MD5 for the file {file.number}.")
