"""A user's file of precomputed features as the backbone. Its rows are joined to the images by their ids."""

import unicodedata
import zipfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from simon.artifacts import store
from simon.artifacts.jobs.job import Job
from simon.artifacts.jobs.rows import fill_by_image
from simon.core.errors import SimonError, join_names
from simon.datasets.common.layout import IMAGE_SUFFIXES

_MOST_BYTES = 8 * 10**9  # when unpacked


class Features(NamedTuple):
    images: list[str]
    vectors: np.ndarray  # (image, feature), float32


def write_features(job: Job) -> None:
    features, rows = join_features(job)
    job.notes["depth"] = 0
    fill_by_image(
        job,
        {"embeddings": ("feature",)},
        store.labels_along(job.open("stimuli"), "image"),
        read=lambda images: (features.vectors[rows[images]],),
        compute=lambda vectors: [vectors],
    )


def join_features(job: Job) -> tuple[Features, np.ndarray]:
    """Return the file's features, and the row of each of the job's images among them."""
    features, images = read_features(job.weights()), job.open("stimuli").image.values.tolist()
    return features, _join(features.images, images, job.settings["backbone"])


def read_features(path: Path) -> Features:
    images, vectors = _read_arrays(path)
    if images.ndim != 1 or images.dtype.kind not in "US":
        raise SimonError(f"In {path}, `image` must be a list of the images' ids, such as dog/1.png.")
    if (
        vectors.ndim != 2
        or len(vectors) != len(images)
        or vectors.shape[1] < 2
        or vectors.dtype.kind not in "buif"
    ):
        raise SimonError(
            f"In {path}, `features` must be numbers of shape ({len(images)}, features), with a row for "
            f"each of `image`, and two features at least. It is {vectors.dtype} of shape {vectors.shape}."
        )
    names = np.char.decode(images).tolist() if images.dtype.kind == "S" else images.tolist()
    vectors = vectors.astype(np.float32)
    is_faulty = ~np.isfinite(vectors).all(axis=1)
    if is_faulty.any():
        faulty = [name for name, has_fault in zip(names, is_faulty, strict=True) if has_fault]
        raise SimonError(f"In {path}, the features of {join_names(faulty)} are NaN or infinite.")
    return Features(names, vectors)


def _read_arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise SimonError(
                    f"{path} holds more than {_MOST_BYTES / 1e9:.0f} GB. Reduce its features first."
                )
    except zipfile.BadZipFile:
        raise SimonError(f"{path} is not a .npz file. Write it with numpy.savez.") from None
    with np.load(path) as arrays:
        if not {"image", "features"} <= arrays.keys():
            raise SimonError(
                f"{path} must have the arrays `image` and `features`, and has {join_names(arrays)}."
            )
        try:
            return arrays["image"], arrays["features"]
        except ValueError:  # NumPy refuses arrays of objects, since reading them could run code.
            raise SimonError(
                f"{path} holds Python objects, as a column of pandas does. Save `image=list(ids)`, and "
                "`features` as one array of numbers."
            ) from None
        except zipfile.BadZipFile as error:
            raise SimonError(f"{path} is damaged: {error}.") from None


def _join(names: Sequence[str], images: Sequence[str], file: str) -> np.ndarray:
    """Return each image's row among the file's names.

    A name fits an id if either is the end of the other. So a longer path will do, or a file's name alone.
    """
    paths = [_folders_and_name(name) for name in names]
    rows_by_name = defaultdict(list)
    for row, path in enumerate(paths):
        rows_by_name[_without_suffix(path[-1])].append(row)

    rows, missing = [], []
    for image in images:
        wanted = _folders_and_name(image)
        namesakes = rows_by_name[_without_suffix(wanted[-1])]
        fitting = [row for row in namesakes if paths[row] == wanted]
        if not fitting:
            fitting = [row for row in namesakes if _fits(paths[row], wanted)]
        if len(fitting) > 1:
            raise SimonError(
                f"{file} has several rows for {image}: {join_names(names[row] for row in fitting)}."
            )
        if fitting:
            rows.append(fitting[0])
        else:
            missing.append(image)
    if missing:
        raise SimonError(
            f"{file} has no features of {join_names(missing)}. "
            f"Its `image` starts with {join_names(names[:2])}."
        )
    if shared := [names[row] for row, count in Counter(rows).items() if count > 1]:
        raise SimonError(
            f"In {file}, {join_names(shared)} could each be several images. Give their folders too."
        )
    return np.array(rows)


def _folders_and_name(name: str) -> tuple[str, ...]:
    """Split a path, as Windows or macOS may have spelled it."""
    return PurePosixPath(unicodedata.normalize("NFC", name.strip().replace("\\", "/"))).parts or ("",)


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def _fits(path: tuple[str, ...], image: tuple[str, ...]) -> bool:
    """Return whether the files' names agree, with or without the suffix, and their folders too."""
    if path[-1] not in (image[-1], _without_suffix(image[-1])):
        return False
    folders = zip(reversed(path[:-1]), reversed(image[:-1]), strict=False)
    return all(one == other for one, other in folders)
