"""An event is one showing of an image to a subject."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from simon.datasets.common.layout import Split


class Event(NamedTuple):
    """One showing of an image. Its paths are from the data set's folder."""

    session: str
    recording: str
    onset: float  # in seconds or, in a file of epochs, the epoch's number from 0
    image: str
    split: Split | None  # None where folds decide it
    concept: str


def images_of(events: Iterable[Event], split: Split) -> set[str]:
    """Return the images that these events show in one split."""
    return {event.image for event in events if event.split == split}


def session_name(typed: str) -> str:
    """Return one spelling of a session's name, since spreadsheets rewrite 01 as 1 or 1.0."""
    return re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", typed.casefold())
