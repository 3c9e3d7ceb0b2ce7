from pathlib import Path
from typing import Annotated

import typer

from zoo.cli import options as o
from zoo.cli.show import show


def export(
    model: Annotated[Path, typer.Argument(help="A model's folder, such as RUN/models/resnet18.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx")],
    plugins: o.Plugins = None,
) -> None:
    """Write a model as ONNX, with its normalisation inside and its class names in the metadata."""
    from zoo.models.export import export_onnx

    export_onnx(model, file, plugins or [])
    show(f"Wrote {file}")
