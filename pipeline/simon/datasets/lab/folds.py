"""Cross-validation over whole concepts, for a study whose events give no split."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from simon.core.files import digest
from simon.datasets.lab.events import Event
from simon.datasets.lab.study import Study

_FEWEST_IMAGES = 2  # of a gallery


def dealing_order(study: Study) -> dict[str, int]:
    """Return each concept's position, from 0, in the order in which concepts are dealt to the folds.

    Concepts of one category, and then those that the same subjects saw, follow each other, so that every
    fold gets its share of them. Their names' hashes shuffle them, so no seed changes the folds.
    A study with a split of its own deals nothing.
    """
    if study.has_split:
        return {}
    subjects = defaultdict(set)
    categories = defaultdict(set)
    for subject, events in study.events.items():
        for event in events:
            subjects[event.concept].add(subject)
            categories[event.concept].add(study.categories.get(event.image, ""))
    sizes = Counter(study.concepts[image] for image in study.images)

    def sort_key(concept: str) -> tuple[list[str], list[str], int, str]:
        return sorted(categories[concept]), sorted(subjects[concept]), -sizes[concept], digest(concept)

    return {concept: position for position, concept in enumerate(sorted(subjects, key=sort_key))}


def split_by_fold(events: list[Event], order: Mapping[str, int], fold: int | None, folds: int) -> list[Event]:
    """Make the events of one fold, from 1, the test split. With None, all are for training."""
    tested = {concept for concept, position in order.items() if _fold_at(position, folds) == fold}
    return [event._replace(split="test" if event.concept in tested else "train") for event in events]


def _fold_at(position: int, folds: int) -> int:
    """Return the fold, from 1, that the concept at this position is dealt to."""
    return position % folds + 1


def fold_problems(study: Study, folds: int) -> Iterator[str]:
    """Yield a message for each subject whose images cannot fill every fold."""
    order = dealing_order(study)
    for subject, events in study.events.items():
        concept_of = {event.image: event.concept for event in events}
        sizes = Counter(_fold_at(order[concept], folds) for concept in concept_of.values())
        if len(sizes) < folds or min(sizes.values()) < _FEWEST_IMAGES:
            yield (
                f"{subject} saw {len(concept_of):,} images of {len(set(concept_of.values())):,} concepts, "
                f"which cannot give each of {folds} folds {_FEWEST_IMAGES} images of its own concepts. Lower "
                "dataset.folds, add a column split, or give broad classes as category and not as concept."
            )
