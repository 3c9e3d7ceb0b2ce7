"""What paths say, and how the paths in tables meet files."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.reading.on_disk import each, parts, put, read, reasons, text
from zoo import FileIndex


@pytest.mark.parametrize(
    "name",
    [
        "0000000{patient}_00{film}.png",
        "person{patient}_virus_{film}.jpeg",
        "person{patient}_bacteria_{film}_jpeg.rf.0a1b.jpg",
        "VIRUS-104065{patient}-000{film}.jpeg",
        "patient0000{patient}/study{film}/view1_frontal.jpg",
        "Edema-patient0000{patient}-study{film}-view1.jpg",
        "p1000003{patient}_s5041426{film}.jpg",
        "sub-S0304{patient}_ses-E0613{film}_run-1.png",
    ],
)
def test_patients_in_well_known_names_need_no_option(tmp_path, name):
    put(
        tmp_path, *(f"{'ab'[film]}/{name.format(patient=p, film=film)}" for p in (1, 2, 3) for film in (0, 1))
    )
    groups = each(read(tmp_path), "group")
    assert groups[:3] == groups[3:] and len(set(groups)) == 3


@pytest.mark.parametrize(
    "name", ["2020030{0}_001.png", "IM-000{0}-0001.jpg", "patient{0}.png", "outpatient{0}_1.png"]
)
def test_names_that_only_resemble_those_give_no_patient(tmp_path, name):
    put(tmp_path, *(f"{label}/{name.format(number)}" for label in "ab" for number in (1, 2)))
    assert set(each(read(tmp_path), "group")) == {None}


def test_kermanys_normal_images_have_patients_too(tmp_path):
    put(
        tmp_path,
        "N/IM-0001-0001.jpeg",
        "N/IM-0001-0002.jpeg",
        "N/NORMAL2-IM-0001-0001.jpeg",
        "P/person1_virus_6.jpeg",
    )
    assert each(read(tmp_path), "group") == ["IM-0001", "IM-0001", "NORMAL2-IM-0001", "person1"]


@pytest.mark.parametrize("form", ["{}/1.png", "x/{}2017/1.png", "stage_2_{}_images/1.png", "{}_001.png"])
def test_a_split_in_a_manifests_paths(tmp_path, form):
    names = [form.format(part) for part in ("train", "test")]
    manifest = text(put(tmp_path, *names) / "m.csv", "path,label", *(f"{name},a" for name in names))
    assert parts(read(manifest)) == {"train": 1, "test": 1}
    assert parts(read(manifest, columns={"split": ""})) == {None: 2}


@pytest.mark.parametrize("form", ["{label}/1_{view}.png", "{label}/{view}/1.png"])
def test_a_view_in_the_path(tmp_path, form):
    put(tmp_path, *(form.format(label=label, view=view) for label in "ab" for view in ("PA", "lateral")))
    assert each(read(tmp_path), "columns") == [{"view": "PA"}] * 2
    assert reasons(read(tmp_path)) == {"a lateral view, which --views all keeps": 2}
    assert len(read(tmp_path, views="all").samples) == 4


IDS = ["train/Covid/a.1.png", "train/Covid/É b.JPG", "train/Normal/a.1.png", "test/Covid/a.1.png", "x.nii.gz"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return FileIndex(put(tmp_path_factory.mktemp("paths"), *IDS))


@given(
    st.sampled_from(IDS),
    st.sampled_from([str, str.upper, str.lower]),
    st.sampled_from(["/", "\\", "//", "/./"]),
    st.sampled_from(["", "./", "/mnt/old/", "D:\\data\\"]),
    st.booleans(),
)
def test_a_path_however_written_finds_its_own_file(files, id, case, separator, start, has_extension):
    written = id if has_extension else id.removesuffix(".gz").rpartition(".")[0]
    assert files.afresh().find(start + case(written).replace("/", separator))[0].lower() == id.lower()


@given(st.sampled_from([id for id in IDS if id.endswith("a.1.png")]), st.data())
def test_the_other_cells_of_a_row_tell_namesakes_apart(files, id, data):
    row = data.draw(st.permutations([*id.upper().split("/")[:2], "north", "17"]))
    assert files.afresh().find("a.1.png", hints=row)[0] == id


@given(st.text(max_size=300).filter(lambda name: "a.1" not in name.lower()))
def test_no_text_breaks_the_search(files, name):
    found = files.afresh().find(name) if "covid" not in name.lower() else None
    assert found is None or found[1].exists()
