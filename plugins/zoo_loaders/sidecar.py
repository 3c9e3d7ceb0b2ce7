"""The TOML file beside a model, with what the model itself does not state."""

import tomllib
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

import zoo

_Side = Annotated[int, Field(ge=8, le=4096)]
_Name = Annotated[str, Field(pattern=r"\S")]
_Spread = Annotated[float, Field(gt=0)]


class Stated(BaseModel):
    """All that is known of a model. A field that its kind does not ask for may keep its default."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    network: str = Field(
        "",
        pattern=r"^(torchvision/)?\w[\w.]*$",
        description='timm\'s name, as "resnet18", or "torchvision/densenet121"',
    )
    transform_input: bool = Field(
        False, description="torchvision's option: true if training began from its published weights"
    )
    output: str = Field("", description="the name of the output that holds the scores")
    scores: Literal["logits", "probabilities"] = Field("logits", description='"logits" or "probabilities"')
    classes: list[_Name] = Field(
        min_length=1, description='in the order of the outputs, as ["Normal", "Pneumonia"]'
    )
    multilabel: bool = Field(description="true for a sigmoid on each output, false for a softmax over them")
    resize: _Side | list[_Side] = Field(
        224, description="as torchvision's Resize: 256 for the shorter side, or [224, 224] to stretch"
    )
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos", "box"] = Field(
        "bilinear", description='"bilinear", "bicubic", "nearest", "lanczos" or "box"'
    )
    size: _Side = Field(224, description="the side of the square that is then cut from the centre, as 224")
    mean: list[float] = Field(
        [0.0], description="of pixels in 0..1, as [0.485, 0.456, 0.406]; [0] subtracts nothing"
    )
    std: list[_Spread] = Field(
        [1.0], description="likewise, as [0.229, 0.224, 0.225]; [1] divides by nothing"
    )


PREPROCESSING = ("resize", "interpolation", "size", "mean", "std")


def sidecar_of(model: Path) -> Path:
    """The whole name is kept, because `a.pt`, `a.onnx` and a suite `a.toml` may share a folder."""
    return Path(f"{model}.toml")


def existing_file(source: str) -> Path:
    if not (file := Path(source).expanduser()).is_file():
        raise zoo.InputError(f"There is no file {source}.")
    return file


def read_sidecar(model: Path, keys: Collection[str], **known: Any) -> Stated:
    """Each of `keys` must be in the model's TOML file, or else in `known`."""
    file = sidecar_of(model)
    try:
        written = tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
    except (OSError, ValueError) as error:
        raise zoo.InputError(f"{file} cannot be read as TOML: {error}.") from error
    if unknown := [key for key in written if key not in keys]:
        raise zoo.InputError(f"{file}: this model takes no '{unknown[0]}'. Its keys are {', '.join(keys)}.")
    if missing := [key for key in keys if key not in written and key not in known]:
        lines = "".join(f"\n{key} = ?  # {Stated.model_fields[key].description}" for key in missing)
        raise zoo.InputError(
            f"{model.name} does not state all that is needed to run it. "
            f"{'Add these lines to' if written else 'Save these lines as'} {file}, "
            f"and put the model's own values in place of each ?\n{lines}"
        )
    try:
        stated = Stated(**known | written)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        value, hint = (known | written)[key], Stated.model_fields[key].description
        raise zoo.InputError(f"{file}: {key} cannot be {value!r}. It takes: {hint}.") from error
    if fault := _fault(stated):
        raise zoo.InputError(f"{file}: {fault}.")
    return stated


def _fault(stated: Stated) -> str:
    sides = [stated.resize] if isinstance(stated.resize, int) else stated.resize
    (name, count), *_ = Counter(name.casefold() for name in stated.classes).most_common(1)
    if count > 1:
        return f"classes names '{name}' twice"
    if len(stated.classes) == 1 and not stated.multilabel:
        return "a softmax over one output is always 1. For a sigmoid, write multilabel = true"
    if len(stated.mean) not in (1, 3) or len(stated.std) != len(stated.mean):
        return "mean and std need one value each, or three each"
    if max(stated.mean) > 1:
        return "mean and std are of pixels in 0..1. Divide both by 255"
    if isinstance(stated.resize, list) and len(sides) != 2:
        return "resize is one number, or [height, width]"
    if min(sides) < stated.size:
        return f"a square of size {stated.size} cannot be cut from an image that resize makes {min(sides)}"
    return ""
