#!/usr/bin/env bash
# Build the example plugin, install it beside the environment and run it through its entry point.
# Usage: examples/run.sh [PYTHON], where PYTHON has chestzoo[dev]. It needs no network.
set -euo pipefail
examples=$(cd "$(dirname "$0")" && pwd)
python=${1:-$examples/../.venv/bin/python}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$python" -m build --wheel --no-isolation --outdir "$work" "$examples/zoo-example"
"$python" -m pip install --quiet --disable-pip-version-check --no-index --no-deps --target "$work/site" "$work"/*.whl
export PYTHONPATH="$work/site" ZOO_HOME="$work/home"

"$python" - "$work" <<'PYTHON'
import csv
import sys
from pathlib import Path

import zoo
from zoo.data.phantoms import write_phantoms

work = Path(sys.argv[1])
clinic = work / "clinic"
(clinic / "films").mkdir(parents=True)
(clinic / "clinic.txt").touch()
with write_phantoms(work, patients=30).open(newline="") as manifest:
    for path, label in {row["path"]: row["label"] for row in csv.DictReader(manifest)}.items():
        (work / path).rename(clinic / "films" / f"{Path(path).stem.replace('-', '_')}_{label}.png")

methods = ["example-net", "example-focal", "example-logistic"]
for method in methods:
    for outcome in zoo.check(method):
        print(f"{method}, {outcome.name}: {outcome.detail}")
        assert outcome.passed
results = zoo.bench(clinic, methods, work / "run", on="inline", set={"epochs": 2})
assert results.complete and results.run.has_patients
for method in methods:
    assert results[method].metrics["auroc"].value is not None
    assert len(zoo.load_model(work / "run/models" / method).predict(clinic)) == len(results.run.truth.ids)
print("The example plugin works.")
PYTHON
