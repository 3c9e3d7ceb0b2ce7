"""A whole run on some phantoms and on ten times as many: time, and memory outside the cache's pages."""

from pathlib import Path

from measuring import ZOO, Options, Table, cold_start, phantoms, timed

from zoo.storage.csv_text import read_csv


def run(options: Options, scratch: Path) -> None:
    most = options.samples or (600 if options.small else 10_000)
    manifests = [phantoms(scratch, count) for count in (most // 10, most)]
    table = Table("Network", "Images", "Seconds", "Peak memory (GB)", "Time / first", "Memory / first")
    for network in options.networks or ("resnet18",):
        first = None
        for manifest in manifests:
            with cold_start(scratch, [network]) as (home, out):
                command = [*ZOO, "bench", manifest, "-m", network, "--out", out, "--device", options.device]
                this = timed([*command, f"--set=size={options.size}"], home, watch_memory=True)
                images = len(read_csv(out / "private" / "splits.csv"))
            first = first or this
            figures = (
                this.seconds,
                this.gigabytes,
                this.seconds / first.seconds,
                this.gigabytes / first.gigabytes,
            )
            table.row(network, f"{images:,}", *(f"{figure:.2f}" for figure in figures))
