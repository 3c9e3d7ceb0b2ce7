import sys
from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo.cli import options as o
from zoo.cli.show import show


def predict(
    model: Annotated[Path, typer.Argument(help="A model's folder, such as RUN/models/resnet18.")],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Images, DICOM, scans, folders or a manifest.")
    ],
    out: Annotated[Path | None, o.option(None, "Write a .csv or .json file.", metavar="FILE")] = None,
    as_json: o.Json = False,
    heatmaps: Annotated[
        Path | None, o.option(None, "Draw each heat map into this folder.", metavar="DIR")
    ] = None,
    unit: o.Unit = None,
    skip_unreadable: o.SkipUnreadable = False,
    force: Annotated[
        bool, o.option(None, "Name a class even for inputs unlike the training images.", "--force")
    ] = False,
    plugins: o.Plugins = None,
    device: o.Device = None,
) -> None:
    """Predict with a saved model. Research software, not a medical device."""
    from zoo.models.predicted import check_target
    from zoo.report.card import NOT_A_DEVICE

    print(NOT_A_DEVICE, file=sys.stderr)
    if out:
        check_target(out)
    loaded = zoo.load_model(model, plugins=plugins or [], device=device or "auto")
    predicted = loaded.predict(
        inputs,
        unit=unit,
        heatmaps=heatmaps or False,
        force=force,
        skip_unreadable=skip_unreadable,
        quiet=False,
    )
    for entry in predicted.set_aside:
        print(f"Set aside: {entry.name} ({entry.reason})", file=sys.stderr)
    if (count := sum(map(bool, predicted.notes or ()))) and not force:
        print(
            f"Not judged: {count:,} unlike the training images. `note` says why; --force names a class.",
            file=sys.stderr,
        )
    if out:
        predicted.write(out)
    if as_json:
        print(predicted.to_json())
    else:
        show(f"Predictions: {out}" if out else predicted.table())
