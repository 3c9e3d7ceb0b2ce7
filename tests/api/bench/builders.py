"""Small data sets, and ways to look at a run folder."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

TOYS = Path(__file__).with_name("toys.py")
MARKER = "SECRET"


def image(seed, bright):
    """Noise, so that no two are copies. Band number `bright` of four is brighter."""
    pixels = np.random.default_rng(seed).integers(0, 200, (24, 24))
    pixels[6 * bright : 6 * bright + 6] += 12
    return pixels.astype(np.uint8)


def write_data(folder, classes=("covid", "normal"), patients=24, seed=0, split=False):
    """Two images a patient, with the marker in each file's name and patient's id. Returns the manifest."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(2 * patients):
        patient, name = number // 2, f"{MARKER}-{number:04d}.png"
        turn, kind = divmod(patient, len(classes))
        Image.fromarray(image([seed, number], kind)).save(folder / name)
        row = {
            "path": name,
            "label": classes[kind],
            "patient": f"{MARKER}{seed}-{patient}",
            "sex": "FM"[turn % 2],
        }
        rows.append(row | ({"split": ("train", "val", "test")[turn % 3]} if split else {}))
    return write_rows(folder / "manifest.csv", rows)


def write_rows(file, rows):
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return file


def read_rows(file):
    with Path(file).open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def board(results):
    return (results.folder / "leaderboard.md").read_text("utf-8")


def statuses(results):
    return {row.name: row.status for row in results.rows if not row.record.control}


def scores(results):
    return {row.name: row.metrics for row in results.scored}


def trials(run, row):
    return sorted(file.parent for file in Path(run, "private", "trials", row).glob("*/record.json"))


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def public_files_with(text, run):
    public = {
        file: content
        for file, content in contents(run).items()
        if "private" not in file.relative_to(run).parts
    }
    assert public
    return [
        file
        for file, content in public.items()
        if text.lower().encode() in content.lower() or text.lower() in str(file.relative_to(run)).lower()
    ]


def start(*words):
    """The real command, in a process of its own."""
    command = [sys.executable, "-c", "from zoo.cli import main; main()", *map(str, words)]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(process):
    _, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
