"""Measure chestzoo beside what a user would use instead. Prints Markdown; compare only figures of one run."""

import argparse
import multiprocessing
import platform
import sys
import tempfile
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil
from contest import PEERS
from measuring import Options, say

CASES = {
    "result": "Time to equal validation AU-ROC",
    "predict": "Prediction",
    "board": "The default board, against an earlier release",
    "same-work": "The same work",
    "full-size": "Full-size DICOM",
    "gpu": "The same work on a GPU",
    "growth": "Ten times the samples",
    "commands": "Every command and Python call",
    "steps": "A training step of every method",
    "reading": "Reading and splitting a manifest",
    "decoding": "Decoding",
    "copies": "Finding copies",
    "scoring": "Scoring with intervals",
}


def parse() -> tuple[list[str], Options]:
    cases = "\n".join(f"  {name:10} {title}" for name, title in CASES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"cases:\n{cases}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="default: all")
    add("--data", type=Path, metavar="DIR", help="the folder that holds covid-qu-ex and covid-ct")
    add("--small", action="store_true", help="a trial at tiny sizes, on phantoms; its figures mean nothing")
    add("--device", default="cpu")
    add("--sets", type=words, metavar="A,B", help="the data sets in DIR to use")
    add("--networks", type=words, metavar="A,B", help="the methods to use, by their names in `zoo list`")
    add("--peers", type=words, metavar="A,B", help=f"of {', '.join(PEERS)}; or none")
    add("--seeds", type=int, metavar="N", help="default: 1")
    add("--epochs", type=int, metavar="N")
    add("--samples", type=int, metavar="N", help="fewer samples; for `growth` and `commands`, the larger set")
    add("--workers", type=int, metavar="N", help="the tuned peers' loader processes")
    add("--compressed", action="store_true", help="`full-size` on lossless JPEG")
    add("--released", type=Path, metavar="PYTHON", help="for `board`: a Python that has the other chestzoo")
    add("--turn", type=float, metavar="SECONDS", help="pause each run after so long, and let the next go on")
    given = vars(parser.parse_args())
    chosen, options = given.pop("cases") or list(CASES), Options(**given)
    if unknown := {*chosen} - {*CASES} | {*(options.peers or ())} - {*PEERS, "none"}:
        parser.error(f"no such case or peer: {', '.join(sorted(unknown))}")
    on_real_data = {"result", "predict", "board", "same-work", *(["gpu"] if options.device != "cpu" else [])}
    if on_real_data & {*chosen} and not (options.data or options.small):
        parser.error("these cases need --data DIR, or --small")
    if options.turn is not None and (options.turn <= 0 or options.device != "cpu"):
        parser.error("--turn must be above 0, and is for the CPU: a GPU works on while its process is paused")
    return chosen, options


def words(text: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in text.split(","))


def describe_machine() -> str:
    versions = []
    for name in ("chestzoo", "torch", "timm", "fastai", "monai"):
        try:
            versions.append(f"{name} {version(name)}")
        except PackageNotFoundError:
            versions.append(f"no {name}")
    system = f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} CPUs"
    return f"{system}; Python {platform.python_version()}, {', '.join(versions)}."


def run_case(name: str, options: Options, scratch: Path) -> None:
    import_module(name.replace("-", "_")).run(options, scratch)


def main() -> None:
    cases, options = parse()
    say(describe_machine())
    failed = []
    for name in cases:
        say(f"## {CASES[name]}")
        # A process of its own, so that no case inherits another's imports or memory.
        with tempfile.TemporaryDirectory(prefix="zoo-speed-") as scratch:
            process = multiprocessing.get_context("spawn").Process(
                target=run_case, args=(name, options, Path(scratch))
            )
            process.start()
            process.join()
        failed += [name] if process.exitcode else []
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
