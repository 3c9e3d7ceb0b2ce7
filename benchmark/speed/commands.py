"""Every command and Python call as a whole process, on a small and a large set of phantoms."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from clocked import ProcessFailedError
from measuring import PYTHON, ZOO, Options, Table, cold_start, phantoms, say, timed

from zoo.data.phantoms import write_phantom_scans
from zoo.storage.csv_text import read_csv, write_csv


def python(code: str) -> tuple[str, ...]:
    return *PYTHON, "-c", f"import zoo; {code}"


def write_submission(splits: Path, target: Path) -> None:
    samples = read_csv(splits)
    classes = sorted({sample["label"] for sample in samples})
    scored = [sample["id"] for sample in samples if sample["role"] in ("val", "test")]
    scores = np.random.default_rng(0).dirichlet(np.ones(len(classes)), len(scored)).tolist()
    rows = [(sample, *row) for sample, row in zip(scored, scores, strict=True)]
    write_csv(target, ["id", *(f"p:{name}" for name in classes)], rows)


def run(options: Options, scratch: Path) -> None:
    network, device, size = (options.networks or ("resnet18",))[0], options.device, options.size
    unit = min(timed(python("import torch, timm"), scratch).seconds for _ in range(2))
    say(f"The network is {network}. Importing torch and timm takes {unit:.1f} s. Each starts from cold.")
    table = Table("Command", "Images", "Seconds", "Time / importing torch and timm")
    failed: list[str] = []

    def show(name: str, command: Sequence[object], images: object = "") -> None:
        if not name.endswith("again"):
            for entry in set(home.iterdir()) - {home / "weights"}:
                shutil.rmtree(entry)
        try:
            seconds = timed(command, home, folder).seconds
        except ProcessFailedError as error:
            print(error, file=sys.stderr)
            failed.append(name)
            table.row(name, images, "failed", "")
        else:
            table.row(name, images, f"{seconds:.2f}", f"{seconds / unit:.2f}")

    scan = next(write_phantom_scans(scratch / "scans", patients=3).parent.rglob("*.png")).parent
    with cold_start(scratch, [network]) as (home, folder):
        for words in ("--help", "list", f"info {network}", f"fetch -m {network}", "new my-net"):
            show(f"`zoo {words}`", [*ZOO, *words.split()])
        show("`zoo check --quick`", [*ZOO, "check", network, "--quick", f"--set=size={size}"])
        show("`import zoo`", python(""))
        show("`zoo.check`, quick", python(f"zoo.check({network!r}, quick=True, set={{'size': {size}}})"))
        show("`zoo.read_image`", python(f"zoo.read_image({str(next(scan.glob('*.png')))!r})"), 1)
        show("`zoo.read_scan`", python(f"zoo.read_scan({str(scan)!r})"), len(list(scan.glob("*.png"))))

        for count in (60,) if options.small else (100, options.samples or 1000):
            data, out = str(phantoms(scratch, count)), f"run-{count}"
            images, model = str(Path(data).with_name("images")), f"{out}/models/{network}"
            bench = [
                *ZOO,
                "bench",
                data,
                "-m",
                network,
                f"--set=size={size}",
                "--device",
                device,
                "--out",
                out,
            ]
            show("`zoo bench --dry-run`", [*bench, "--dry-run"], count)
            show("`zoo bench`", bench, count)
            show("`zoo bench` again", bench, count)
            write_submission(folder / out / "private" / "splits.csv", folder / "scores.csv")
            for name, arguments in {
                "audit": [data, "--out", f"audit-{count}"],
                "leaderboard": [out],
                "submit": [out, "scores.csv", "--name", "theirs"],
                "predict": [model, images, "--device", device, "--out", f"{out}.csv"],
            }.items():
                show(f"`zoo {name}`", [*ZOO, name, *arguments], count)
            for name, code in {
                "bench": f"({data!r}, {network!r}, 'py-{out}', device={device!r}, set={{'size': {size}}})",
                "audit": f"({data!r}, 'py-audit-{count}')",
                "leaderboard": f"({out!r})",
                "submit": f"({out!r}, 'scores.csv', 'others')",
                "load_model": f"({model!r}, device={device!r}).predict([{images!r}])",
            }.items():
                label = "`zoo.load_model` and `predict`" if name == "load_model" else f"`zoo.{name}`"
                show(label, python(f"zoo.{name}{code}"), count)
        show("`zoo export`", [*ZOO, "export", model, "model.onnx"])
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")
