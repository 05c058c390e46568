"""What planning must know of a study's design, even while its files are absent."""

from collections import defaultdict

from pydantic import BaseModel

from simon.datasets.lab.events import Study
from simon.datasets.layout import SPLITS

# The label of an image that is trained on in some runs and tested in others.
BOTH = "both"


class Design(BaseModel, frozen=True):
    has_split: bool
    image_labels: list[str]  # those of train, test and both that some image has
    training_images: int
    # For each subject, the others who have one of that subject's test images as a training image.
    counterbalanced: dict[str, list[str]]


def label_images(study: Study) -> dict[str, str]:
    """Return each image's split, or `both`."""
    splits = defaultdict(set)
    for events in study.events.values():
        for event in events:
            splits[event.image].add(event.split or BOTH)
    return {image: min(own) if len(own) == 1 else BOTH for image, own in sorted(splits.items())}


def design_of(study: Study) -> Design:
    labels = list(label_images(study).values())
    train, test = (
        {subject: {e.image for e in events if e.split == split} for subject, events in study.events.items()}
        for split in SPLITS
    )
    others = {
        subject: sorted(name for name in train if train[name] & test[subject]) for subject in sorted(test)
    }
    return Design(
        has_split=study.has_split,
        image_labels=[label for label in (*SPLITS, BOTH) if label in labels],
        training_images=len(labels) - labels.count("test"),
        counterbalanced={subject: names for subject, names in others.items() if names},
    )
