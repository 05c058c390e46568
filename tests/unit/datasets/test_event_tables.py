"""Tables of events as labs and public data sets have them."""

import shutil

import pandas as pd
import pytest

from simon.core.errors import SimonError
from simon.datasets.common.spreadsheet import read_sheet
from simon.datasets.lab.concepts import guess_concepts
from simon.stages.plan import Plan
from support import lab
from support.lab import FOLDER, edit_table, keys, validated, write_lab
from support.workspaces import set_params

BIDS = "data/inputs/bids"


def events(root, subject="sub-01"):
    study = Plan(root).dataset.study
    assert not study.problems
    return study.events[subject]


def write_bids(root, task, lines, images=()):
    """Planning opens neither recordings nor images, so they hold only their names."""
    for name in (f"sub-01/eeg/sub-01_task-{task}_eeg.set", *(f"stimuli/{image}" for image in images)):
        (root / BIDS / name).parent.mkdir(parents=True, exist_ok=True)
        (root / BIDS / name).write_text(name)
    (root / BIDS / f"sub-01/eeg/sub-01_task-{task}_events.tsv").write_text(
        "\n".join(lines).replace(" ", "\t")
    )
    set_params(root, dataset={"name": "bids"})


def test_a_table_with_its_own_columns_and_other_rows_is_the_same_study(tmp_path):
    def as_logged(table):
        table = table.assign(
            IsTest=(table.split == "test").astype(int), Kind=7, image=table.image.str.split("/").str[-1]
        )
        others = table.head(2).assign(Kind=[8, 7], image=["cross.png", ""], onset=[0.1, 0.2])
        table = pd.concat([others, table]).drop(columns=["split", "session"])
        return table.rename(columns={"image": "Picture", "onset": "Time (s)"})

    write_lab(tmp_path)
    clean = keys(tmp_path)
    edit_table(tmp_path, as_logged)
    columns = {"image": "picture", "onset": "Time (s)", "split": "IsTest"}
    set_params(tmp_path, dataset={"columns": columns, "select": {"kind": 7.0}})
    assert keys(tmp_path) == clean
    shutil.rmtree(tmp_path / FOLDER)
    assert keys(tmp_path) == clean


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"select": {"splits": ["train"]}}, "no table has a column splits. Did you mean split"),
        ({"select": {"subject": ["anna", "ana"]}}, "no row has 'ana' as its subject. Did you mean anna"),
        ({"columns": {"concept": "thing"}}, "dataset.columns: no table has a column thing"),
        ({"columns": {"picture": "image"}}, "'picture' is not a choice"),
        ({"name": "things-eeg2", "select": {"a": 1}}, "select is for your own recordings"),
    ],
)
def test_a_setting_that_fits_no_table_is_named(tmp_path, dataset, message):
    write_lab(tmp_path)
    set_params(tmp_path, dataset=dataset)
    with pytest.raises(SimonError, match=message):
        keys(tmp_path)


def test_a_table_that_needs_no_column_may_start_with_an_empty_line(tmp_path):
    (tmp_path / "queries.csv").write_text("\nquery,note\ndog,blink\n")
    sheet = read_sheet(tmp_path / "queries.csv", "queries.csv", required=[])
    assert (sheet.rows, sheet.columns) == ([3], {"query": ["dog"], "note": ["blink"]})


def test_a_bare_name_that_two_images_have_is_refused(tmp_path):
    write_lab(tmp_path)
    edit_table(tmp_path, lambda table: table.replace({lab.IMAGES["test"][0]: "q0.png"}))
    (tmp_path / FOLDER / "images/train/q0.png").write_text("another")
    with pytest.raises(SimonError, match=r"'q0\.png' could be images/test/q0\.png, images/train/q0\.png"):
        keys(tmp_path)


def test_an_empty_table_and_a_row_without_an_onset_are_skipped(tmp_path):
    lines = [
        "onset trial_type stim_file",
        "1 train a.png",
        "n/a train a.png",
        "3 test b.png",
        "4 test beep.wav",
    ]
    write_bids(tmp_path, "view", lines, ["a.png", "b.png"])
    write_bids(tmp_path, "rest", [])
    write_bids(tmp_path, "pause", ["onset duration"])
    assert [event.onset for event in events(tmp_path)] == [1, 3]
    assert Plan(tmp_path).dataset.study.skipped == {"whose onset is n/a": 1, "with no image": 1}


def test_images_in_another_column_are_pointed_out_and_then_read(tmp_path):
    lines = ["onset stim isteststim object", r"1 stimuli\ant\a1.jpg 0 ant", r"3 stimuli\bee\b1.jpg 1 -1"]
    write_bids(tmp_path, "rsvp", lines, ["ant/a1.jpg", "bee/b1.jpg"])
    with pytest.raises(SimonError, match=r"columns: \{image: stim\}"):
        keys(tmp_path)
    set_params(tmp_path, dataset={"columns": {"image": "stim", "split": "isteststim", "concept": "object"}})
    assert [event[3:] for event in events(tmp_path)] == [
        ("stimuli/ant/a1.jpg", "train", "ant"),
        ("stimuli/bee/b1.jpg", "test", "b1"),
    ]


def test_a_fixation_cross_among_the_images_must_be_selected_away(tmp_path):
    faces = [f"f{number}.bmp" for number in range(20)]
    rows = [f"{2 * n} show_face {face}\n{2 * n + 1} show_cross cross.bmp" for n, face in enumerate(faces)]
    write_bids(tmp_path, "faces", ["onset event_type stim_file", *rows], [*faces, "cross.bmp"])
    with pytest.raises(SimonError, match=r"cross\.bmp is shown 20 times.*`dataset\.select`"):
        keys(tmp_path)
    set_params(tmp_path, dataset={"select": {"event_type": ["show_face"]}})
    assert (len(events(tmp_path)), Plan(tmp_path).dataset.folds) == (20, 5)


def test_second_names_of_things_images_do_not_shift_their_numbers(tmp_path):
    for split, folder in (("train", "training_images"), ("test", "test_images")):
        names = ("00001_ant/ant_01b.jpg", f"00001_ant/stim-{split}001_image.jpg", "00002_yak/yak_01b.jpg")
        lines = ["onset tot_img_number category_name", "1 2 00002_yak"]
        write_bids(tmp_path, split, lines, [f"{folder}/{name}" for name in names])
    assert [event.image.split("/")[-1] for event in events(tmp_path)] == ["yak_01b.jpg"] * 2


def test_a_renamed_brainvision_header_says_what_to_change(tmp_path, capsys):
    write_lab(tmp_path, suffix=".vhdr")
    for path in (tmp_path / FOLDER / "eeg").iterdir():
        path.rename(path.with_stem("s1"))
    edit_table(tmp_path, lambda table: table.assign(recording="eeg/s1.vhdr"))
    assert "change `DataFile=anna_raw.eeg` to `DataFile=s1.eeg` and `Marker" in validated(tmp_path, capsys, 1)


@pytest.mark.parametrize(
    ("images", "concepts"),
    [
        ("dog/1.png cat/1.png", "dog cat"),
        ("train/dog/a.png test/dog/b.png train/Cat/c.png", "dog dog cat"),
        ("dog/train/a.png dog/test/b.png cat/train/c.png", "dog dog cat"),
        ("train_images/a.png train_images/b.png test_images/c.png", "a b c"),
        ("block1/a.png block1/b.png block-2/c.png listA/d.png", "a b c d"),
        ("train/a.png train/b.png dog/c.png cat/d.png", "train train dog cat"),
        ("dog/side/1.png dog/top/1.png cat/side/1.png cat/top/1.png", "dog dog cat cat"),
        ("train/dog/1.png test/dog/2.png train/cat/1.png test/cat/2.png", "dog dog cat cat"),
        ("study/a.png study/b.png", "a b"),
        ("train/1.png test/1.png test/2.png", "train/1 test/1 2"),
        ("test_images/00001_ant/x.jpg", "ant"),
    ],
)
def test_folders_are_concepts_where_they_group_the_images(images, concepts):
    assert list(guess_concepts(images.split()).concepts.values()) == concepts.split()
