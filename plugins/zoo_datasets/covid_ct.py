"""COVID-CT (UCSD): slices cut from papers, with lists for the split and tables of patients."""

from pathlib import Path

import zoo

CREDIT = (
    "COVID-CT: Zhao, Zhang, He and Xie (UCSD), arXiv 2003.13865. The images belong to their papers' authors."
)
PATIENT_TABLES = {
    "COVID": ("COVID-CT-MetaInfo.xlsx", "File name", "Patient ID"),
    "NonCOVID": ("NonCOVID-CT-MetaInfo.csv", "image name", "patient id"),
}


def detect(root: Path) -> bool:
    return (root / "Data-split" / "COVID" / "trainCT_COVID.txt").is_file()


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    tables = source.labels or root
    files = zoo.FileIndex(root)
    samples = []
    for label, (table, name_column, patient_column) in PATIENT_TABLES.items():
        columns = (name_column, patient_column)
        patients = zoo.read_table(tables / table, columns).lookup(*columns)
        for split in ("train", "val", "test"):
            for name in zoo.read_names(tables / "Data-split" / label / f"{split}CT_{label}.txt"):
                if found := files.find(f"CT_{label}/{name}"):
                    # Some rows lack the extension, but 26.png and 26.jpg may be two patients.
                    patient = patients.get(name) or patients.get(name.rpartition(".")[0])
                    samples.append(
                        zoo.Sample(found[0], (found[1],), frozenset([label]), group=patient, split=split)
                    )
    return zoo.Dataset(
        "covid-ct", tuple(samples), tuple(PATIENT_TABLES), credit=CREDIT, set_aside=files.set_aside(source)
    )


LAYOUT = zoo.LayoutSpec("covid-ct", detect, read, "COVID-CT (UCSD) slices, with the official split")
