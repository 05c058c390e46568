"""Where THINGS-EEG2 (Gifford, Dwivedi, Roig and Cichy, 2022) is published, and its checksums."""

from simon.artifacts.sources import Download, FigshareFile
from simon.networks.hub_file import HubFile

PUBLISHED_SUBJECTS = [f"sub-{number:02}" for number in range(1, 11)]

# Each split's archive, and its size in words.
IMAGE_DOWNLOADS = {
    "train": (
        Download(
            name="training_images.zip",
            url="https://osf.io/download/3v527/",
            sha256="dc9cc627141ba230641f729f84b80eb01f0a963d288c971eefcf76b4a7581f3a",
        ),
        "655 MB",
    ),
    "test": (
        Download(
            name="test_images.zip",
            url="https://osf.io/download/znu7b/",
            sha256="57ed472cd88f68ccf88e9ecbadf3da91ac222d8548684d5680be95bcf47ec14a",
        ),
        "8 MB",
    ),
}

FIGSHARE_API = "https://api.figshare.com/v2"
_FIGSHARE_ARTICLE = 18470912
# One archive for each subject. The API gives their MD5s at the time of the download, so they are in no key.
_FIGSHARE_FILES = (
    33244238,
    33247340,
    33247355,
    33247361,
    33247376,
    34404491,
    33247622,
    33247652,
    38916017,
    33247694,
)
# This is the host for programs. The web site's own /ndownloader/ answers them with an empty 202.
RAW_URLS = {
    subject: f"https://ndownloader.figshare.com/files/{file}"
    for subject, file in zip(PUBLISHED_SUBJECTS, _FIGSHARE_FILES, strict=True)
}

_PREPROCESSED = HubFile(
    repository="datasets/Haitao999/things-eeg",
    names=("train.pt", "test.pt"),
    revision="944f0d50e37e125eb6b7b98d14a41571c9ed0ef7",
)
PREPROCESSED_SHA256 = {
    "sub-01/train.pt": "815931d6e9eadcda5b1edd054248f81c1e9a42dd4abafe5eb075a80269090f20",
    "sub-01/test.pt": "9c46ba085e6d62733f957178754c341ce630ea43e7fc366626d9bb6536b119e6",
    "sub-02/train.pt": "b3e797dc48e8585e36b7a71a6fb40f837061e62fc24c992cab84431fdb110d21",
    "sub-02/test.pt": "30d3e905e2a036b4b7897f15162a67c33825a76c3531149b911a92dfbe9732db",
    "sub-03/train.pt": "94acbc554a5b179c19e280b2f8025704c91294be610f425d85c58c8f33f83776",
    "sub-03/test.pt": "614e8518569469eb39e36fe77b8f01b427e5077be99fd63858d25d988d7acd7a",
    "sub-04/train.pt": "d2a24081c559e77c88adbe152018f48476f5e5ae4995fe7496aaab72660a92f8",
    "sub-04/test.pt": "ff6c6db74748c1f1548c3b05eeb2b43760ad9ee965204fbf544a7d403928a042",
    "sub-05/train.pt": "ded2b3f518347e9aa0a5dd9efe3744a35a7f19edcd743564c09d162d38b8890d",
    "sub-05/test.pt": "f684fc02fcb2b49c865efba447f996d37e88d78a7ff1de86a8d949424e45572e",
    "sub-06/train.pt": "11768a5fa84f76c4b8067ab950df40bf906e71c75ff656cb8a1dbfbdef2c07b3",
    "sub-06/test.pt": "92f726cdfec3e070dd95d6991ff079ec16c33d58dc849d087dec93886b6e3cc8",
    "sub-07/train.pt": "b858327f80d1b0fa4fffc1c9da26d72786ec9ee4833ce462feae4b136ce68a9a",
    "sub-07/test.pt": "857aa1a32a9ca0712136c7ac3c9c3339de6abdad0e4c7bcc4c4f84ae3c413a98",
    "sub-08/train.pt": "c5997c48df5e1ef976066f63f6d13dc8ed9babaabe8d75a8f2d8592770c018b3",
    "sub-08/test.pt": "edb9a693eda47033c930f78640da39bdf6ea826424f6d41183066d48b6f4af86",
    "sub-09/train.pt": "aec05e4dfeb822a30cba6b5955927a8bd1d9a4dee8d007a65b69bd11d36b19c1",
    "sub-09/test.pt": "3253745fb7665e09644a95601e674ebfc5f98b0f158c8c77465f360bbe160a52",
    "sub-10/train.pt": "61cb24fc9269d7760af9d12e2f32439c65a7aea5ae59f8c4efc6109a437fdeee",
    "sub-10/test.pt": "cf1d42ba724c54e6fb4f4d112ad71817fac189bea567bc5e83586b81116d2921",
}


def raw_downloads(subject: str) -> tuple[Download, ...]:
    number = _FIGSHARE_FILES[PUBLISHED_SUBJECTS.index(subject)]
    file = FigshareFile(api=FIGSHARE_API, article=_FIGSHARE_ARTICLE, number=number)
    return (Download(name=f"{subject}.zip", url=RAW_URLS[subject], figshare=file),)


def preprocessed_downloads(subject: str) -> tuple[Download, ...]:
    downloads = (
        Download(
            name=name,
            url=_PREPROCESSED.url(f"Preprocessed_data_250Hz_whiten/{subject}/{name}"),
            sha256=PREPROCESSED_SHA256[f"{subject}/{name}"],
        )
        for name in _PREPROCESSED.names
    )
    return tuple(downloads)
