from tests.data.reading.on_disk import dicom, put, read
from zoo import Source
from zoo.data.reading import lateral_views, pair_laterals, read_unlabelled


def names(samples):
    return [sample and "/".join(sample.files[0].parts[-3:]) for sample in samples]


def test_a_lateral_view_is_of_the_same_patient_and_study(tmp_path):
    studies = ["a/patient1/study1", "a/patient1/study2", "b/patient2/study1"]
    put(tmp_path, *(f"{study}/frontal.jpg" for study in studies), f"{studies[0]}/lateral.jpg")
    found = lateral_views([Source(tmp_path)], [], read(tmp_path).samples)
    assert names(found) == ["patient1/study1/lateral.jpg", None, None]


def test_inputs_to_predict_keep_their_lateral_views(tmp_path):
    for number, (view, study) in enumerate([("PA", "1.1"), ("LL", "1.1"), ("LL", "1.2")]):
        dicom(tmp_path / f"new/films/{number}.dcm", ViewPosition=view, StudyInstanceUID=study)
    samples = read_unlabelled([tmp_path]).samples
    assert names(pair_laterals(samples, samples)) == ["new/films/1.dcm", None, None]
