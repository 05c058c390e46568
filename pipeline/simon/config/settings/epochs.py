"""The section `epochs`."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from simon.alignment.settings import CountOrNone, Window
from simon.core.schema import Section, setting
from simon.eeg.rate import RATE

_LOWEST_EDGE = 0.01  # In Hz. A filter with this edge already reaches over almost three minutes.


def _number_or_auto(typed: Any) -> Any:
    """Read a number that was typed in quotation marks, and `auto` in any letter case."""
    if not isinstance(typed, str):
        return typed
    if typed.strip().casefold() == "auto":
        return "auto"
    try:
        return float(typed)
    except ValueError:
        return typed


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _read_filter(typed: Any) -> Any:
    """Return None, "auto", or the filter's [low, high] edges, of which one may be None."""
    value = _number_or_auto(typed)
    if value is None or value == "auto":
        return value
    if isinstance(value, list) and len(value) == 2:
        edges = [_number_or_auto(edge) for edge in value]
        if all(edge is None or _is_number(edge) for edge in edges):
            low, high = (float(edge) if edge else None for edge in edges)  # An edge of 0 is no edge.
            if _is_pass_band(low, high):
                return [low, high]
    raise ValueError(
        f"{typed!r} is not auto, null, or a lower and a higher edge from {_LOWEST_EDGE} Hz, such as [1, 30]. "
        "One edge may be null."
    )


def _is_pass_band(low: float | None, high: float | None) -> bool:
    if low is None:
        return high is not None and high > _LOWEST_EDGE
    upper_limit = math.inf if high is None else high
    return _LOWEST_EDGE <= low < upper_limit


def _read_limit(typed: Any) -> Any:
    """Return None, "auto", or a limit in microvolts. One below 1 is refused, as it was meant in volts."""
    limit = _number_or_auto(typed)
    if limit is None or limit == "auto":
        return limit
    if not _is_number(limit) or not 1 <= limit < math.inf:
        raise ValueError(f"{typed!r} is not auto, null, or a limit in microvolts, such as 100.")
    return float(limit)


class Epochs(Section):
    """These settings say how the recordings are cut into epochs, cleaned and whitened."""

    train_repetitions: CountOrNone = setting(
        "auto",
        "This many trials of each training image are kept in each session. `null` keeps all. "
        "`auto` keeps 2 of `things-eeg2`, and all of other data.",
    )
    test_repetitions: CountOrNone = setting(
        "auto",
        "This is the same for test images, where `auto` keeps 20 of `things-eeg2`.",
    )
    window: Window = setting(
        [0.0, 1.0],
        "An epoch starts and stops at these seconds after the image's onset.",
        f"Epochs are resampled to {RATE} Hz.",
    )
    select_channels_first: bool = setting(
        False,
        "`true` whitens only the channels that the encoder reads.",
        "Otherwise whitening first mixes all channels, so a 17-channel result on THINGS-EEG2 still needs "
        "all 63 electrodes.",
    )
    filter: Annotated[list[float | None] | Literal["auto"] | None, BeforeValidator(_read_filter)] = setting(
        "auto",
        "The pass band is `[low, high]` in Hz, or `null` for no filter. "
        "`auto` filters your own recordings, and leaves THINGS-EEG2 alone.",
        "See [Filtering](cleaning.md#filtering).",
    )
    reject: Annotated[float | Literal["auto"] | None, BeforeValidator(_read_limit)] = setting(
        "auto",
        "An epoch is dropped above this peak-to-peak amplitude in microvolts, or never with `null`. "
        "`auto` fits limits to your own recordings, and leaves THINGS-EEG2 alone.",
        "See [Rejection](cleaning.md#rejection).",
    )
    overlapping: Literal["drop", "keep"] = setting(
        "drop",
        "`drop` leaves out training epochs that overlap a test epoch. With `keep`, every result says so.",
        "See [Overlapping epochs](cleaning.md#overlapping-epochs).",
    )

    def cleaning(self, is_automatic: bool) -> dict[str, Any]:
        """Return the steps that are on. `is_automatic` says whether the data set turns `auto` on."""
        steps = {}
        for name, value in {"filter": self.filter, "reject": self.reject}.items():
            is_on = is_automatic if value == "auto" else value is not None
            if is_on:
                steps[name] = value
        return steps

    @property
    def changes_the_eeg(self) -> bool:
        """Whether these settings ask for other than a benchmark's usual epochs."""
        changed = self.model_dump(exclude={"filter", "reject", "overlapping"}, exclude_defaults=True)
        return bool(changed or self.cleaning(is_automatic=False))

    def repetitions(self, usual_train: int | None, usual_test: int | None) -> dict[str, int | None]:
        """Return the most trials to keep of an image in each split, given what `auto` stands for."""
        return {
            "train": usual_train if self.train_repetitions == "auto" else self.train_repetitions,
            "test": usual_test if self.test_repetitions == "auto" else self.test_repetitions,
        }
