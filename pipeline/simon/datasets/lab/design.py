"""What planning must know of a study's design, even while its files are absent."""

from collections import defaultdict

from pydantic import BaseModel

from simon.datasets.common.layout import BOTH, SPLITS
from simon.datasets.lab.events import images_of
from simon.datasets.lab.study import Study


class Design(BaseModel, frozen=True):
    has_split: bool
    image_labels: list[str]  # those of train, test and both that some image has
    training_images: int
    # For each subject, the others who have one of that subject's test images as a training image.
    counterbalanced: dict[str, list[str]]


def label_images(study: Study) -> dict[str, str]:
    """Return each image's split, or `both` if that differs between subjects or folds."""
    splits_by_image = defaultdict(set)
    for event in study.all_events():
        splits_by_image[event.image].add(event.split or BOTH)
    return {
        image: splits.pop() if len(splits) == 1 else BOTH for image, splits in sorted(splits_by_image.items())
    }


def design_of(study: Study) -> Design:
    labels = list(label_images(study).values())
    return Design(
        has_split=study.has_split,
        image_labels=[label for label in (*SPLITS, BOTH) if label in labels],
        training_images=len(labels) - labels.count("test"),
        counterbalanced=_counterbalanced(study),
    )


def _counterbalanced(study: Study) -> dict[str, list[str]]:
    training_images = {subject: images_of(events, "train") for subject, events in study.events.items()}
    counterbalanced = {}
    for subject in sorted(study.events):
        test_images = images_of(study.events[subject], "test")
        if others := sorted(other for other, images in training_images.items() if images & test_images):
            counterbalanced[subject] = others
    return counterbalanced
