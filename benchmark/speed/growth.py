"""Three commands on some phantoms and on ten times as many: time, and memory outside the cache's pages."""

from pathlib import Path

from measuring import ZOO, Options, Table, Timing, cold_start, phantoms, timed


def run(options: Options, scratch: Path) -> None:
    most = options.samples or (600 if options.small else 10_000)
    table = Table("Command", "Images", "Seconds", "Peak memory (GB)", "Time / first", "Memory / first")
    for network in options.networks or ("resnet18",):
        firsts: dict[str, Timing] = {}
        for count in (most // 10, most):
            manifest = phantoms(scratch, count)
            images, model = manifest.with_name("images"), scratch / f"{network}-{count}" / "models" / network
            for name, arguments in {
                "bench": [manifest, "-m", network, "--out", model.parent.parent]
                + [f"--set=size={options.size}"] * options.small,
                "evaluate": [phantoms(scratch, count, seed=1), "-m", model, "--out", "evaluated"],
                "predict": [model, images, "--out", "predicted.csv"],
            }.items():
                with cold_start(scratch, [network]) as (home, out):
                    this = timed([*ZOO, name, *arguments, "--device", options.device], home, out, True)
                first = firsts.setdefault(name, this)
                figures = *vars(this).values(), this.seconds / first.seconds, this.gigabytes / first.gigabytes
                table.row(
                    f"`{name}`, {network}",
                    f"{len(list(images.iterdir())):,}",
                    *(f"{each:.2f}" for each in figures),
                )
