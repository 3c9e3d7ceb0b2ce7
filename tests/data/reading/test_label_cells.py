import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.reading.on_disk import advice, counts, each, put, read, reasons, text
from zoo.data.reading.manifests.label_cells import divide

NAMES = ["Edema", "pleural effusion", "Nodule/Mass", "COVID-19", "Hernia", "rib fracture"]
WRITERS = [
    "|".join,
    " | ".join,
    "; ".join,
    ",".join,
    ", ".join,
    " ".join,
    repr,
    json.dumps,
    lambda names: repr(tuple(names)),
    lambda names: f"[{', '.join(names)}]",
    lambda names: f"c({json.dumps(names)[1:-1]})",
]


@given(
    st.lists(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True)), st.sampled_from(WRITERS)
)
def test_any_way_of_joining_labels_is_undone(rows, write):
    rows += [[name] for name in NAMES]
    divided = divide(map(write, rows), {}, ())
    assert [list(divided.labels[write(names)]) for names in rows] == rows


@given(st.lists(st.text("ab ,;|[](){}'\"c0", max_size=12)))
def test_no_text_gives_a_blank_label(column):
    divided = divide(column, {}, ())
    assert divided.labels.keys() == set(column)
    assert all(name.strip() for cell, names in divided.labels.items() if cell.strip() for name in names)


@pytest.mark.parametrize(
    "column",
    [
        ["Pneumonia, viral", "Pneumonia, bacterial", "Pneumonia", "Normal"],
        ["Viral Pneumonia", "Bacterial Pneumonia", "Pneumonia", "No Finding"],
        ["non COVID", "COVID", "non"],
        ["Effusion (left)", "(other)", "1,0"],
        ["COVID-19, severe", "COVID-19, mild"],
    ],
)
def test_names_with_commas_spaces_or_brackets_stay_whole(column):
    assert divide(column, {}, ()).labels == {cell: (cell,) for cell in column}


@pytest.fixture
def manifest(tmp_path):
    def write(*cells):
        put(tmp_path, *(f"{number}.png" for number in range(len(cells))))
        return text(tmp_path / "m.csv", "path,label", *(f'{n}.png,"{cell}"' for n, cell in enumerate(cells)))

    return write


def test_a_few_joined_cells_are_divided_or_renamed_whole(manifest):
    path = manifest("COVID-19", "COVID-19, ARDS", "ARDS", "SARS")
    assert read(path).multilabel and counts(read(path)) == {"COVID-19": 2, "ARDS": 2, "SARS": 1}
    renamed = read(path, rename={"COVID-19, ARDS": "COVID-19"})
    assert not renamed.multilabel and counts(renamed) == {"COVID-19": 2, "ARDS": 1, "SARS": 1}


def test_a_comma_that_is_kept_is_said_and_can_be_overruled(manifest):
    path = manifest("left, right", "up")
    assert "hold a comma: 1 label" in read(path).notes[0]
    assert read(path, rename={"left, right": "left|right"}).classes == ("left", "right", "up")


def test_one_label_made_of_two_others_gets_a_command_for_each_reading(manifest):
    several, one = advice(manifest("COVID", "Pneumonia", "COVID Pneumonia"))
    assert (counts(several), len(one.classes)) == ({"COVID": 2, "Pneumonia": 2}, 3)


@pytest.mark.parametrize("others", [["normal"], ["covid", "effusion"] * 5])
def test_one_joined_cell_does_not_turn_blanks_into_negatives(manifest, others):
    assert reasons(read(manifest("covid|effusion", "", "", *others))) == {"no label in the table": 2}


def test_an_empty_list_is_no_finding_and_a_blank_beside_it_is_not(manifest):
    dataset = read(manifest("['a', 'b']", "[]", ""))
    assert (each(dataset, "labels"), reasons(dataset)) == ([{"a", "b"}, set()], {"no label in the table": 1})


def test_a_label_like_an_id_or_free_text_is_not_a_class_name(manifest):
    note = "see note Dr Adams re Jane Doe 1961-04-02"
    path = manifest("covid", "rare", f"covid|{note}")
    dataset = read(path)
    assert dataset.classes == ("covid", "rare", "unnamed class 1") and "Doe" not in repr(dataset.notes)
    assert read(path, rename={note: "other"}).classes == ("covid", "other", "rare")
