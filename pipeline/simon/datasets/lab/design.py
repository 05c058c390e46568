"""What planning must know of a study's design, even while its files are absent."""

from pydantic import BaseModel

from simon.datasets.lab.events import Study


class Design(BaseModel, frozen=True):
    training_images: int


def design_of(study: Study) -> Design:
    events = [event for own in study.events.values() for event in own]
    return Design(training_images=len({event.image for event in events if event.split != "test"}))
