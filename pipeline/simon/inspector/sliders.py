"""The settings of the fixations that can be tried out on an image's page."""

from typing import NamedTuple

from flask import abort, request

from simon.config.params import validate
from simon.config.settings import Fixations
from simon.core.errors import SimonError
from simon.core.plugins.names import is_plugin


class Slider(NamedTuple):
    setting: str
    title: str
    number_type: type[int] | type[float]
    least: float
    most: float
    step: float


_COUNT = Slider("count", "K", int, least=1, most=12, step=1)
_THRESHOLD = Slider("threshold", "Threshold", float, least=0, most=0.99, step=0.01)
_EXPONENT = Slider("saliency_exponent", "Saliency exponent", float, least=0, most=4, step=0.05)


def sliders_for(settings: Fixations) -> list[Slider]:
    # A plug-in is not given the exponent. The threshold still decides what counts as the foreground.
    if is_plugin(settings.sampler):
        return [_COUNT, _THRESHOLD]
    return [_COUNT, _THRESHOLD, _EXPONENT]


def with_slider_values(settings: Fixations) -> Fixations:
    """Return the settings, with the values of the sliders that the request's query has."""
    values = settings.model_dump()
    for slider in sliders_for(settings):
        typed = request.args.get(slider.setting)
        if typed is None:
            continue
        try:
            values[slider.setting] = slider.number_type(typed)
        except ValueError:
            wanted = "a whole number" if slider.number_type is int else "a number"
            abort(400, f"{slider.setting} must be {wanted}, not {typed!r}.")
    try:
        return validate(Fixations, "fixations", values)
    except SimonError as error:
        abort(400, str(error))
