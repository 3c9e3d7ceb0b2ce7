import pytest

from zoo.contract.class_names import looks_like_id_or_free_text

PRIVATE = (
    "Doe_Jane_MRN4410021|patient_17|943 476 5900|MRNc000|P001|1961-04-02|2/4/1961|Doe^Jane|a@b.org|/home/jo"
    "|see note Dr Adams|scan.png|1.2.840.113619.2|3fa85f6c-57ab|she came back a week later with a cough"
)
PUBLIC = (
    "COVID-19|2019-nCoV|SARS-CoV-2|Pneumonia/Viral/COVID-19|No Finding|H1N1|0|1024|2020|AP|60 to 69|J18.9"
    "|central venous catheter via subclavian vein|Optima XR220|Covid 19|stage 2|site_12|0.005|outpatient 2"
)


@pytest.mark.parametrize("text", PRIVATE.split("|"))
def test_ids_and_sentences_are_recognised(text):
    assert looks_like_id_or_free_text(text)


@pytest.mark.parametrize("text", PUBLIC.split("|"))
def test_usual_classes_and_values_are_not(text):
    assert not looks_like_id_or_free_text(text)
