"""A method's description. It is light, so that listing methods imports neither torch nor numpy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Setting = bool | int | float | str
Settings = Mapping[str, Setting]
Output = Literal["scores", "decisions", "heatmaps"]


@dataclass(frozen=True)
class Received:
    """What is known of a model that was trained elsewhere, without loading it."""

    classes: tuple[str, ...]
    """In the order of its outputs."""
    fingerprint: str
    """Changes whenever its predictions could: with its weights, classes or preprocessing."""
    multilabel: bool = False
    window: str | None = None
    """The CT window that it was trained with, if that is known."""


@dataclass(frozen=True)
class MethodSpec:
    name: str
    """A name that ends in `:` takes an argument, which becomes the setting that `argument` names."""
    network: str | Callable[..., Any] | None = None
    """A function from the number of outputs to a `torch.nn.Module`, or its `module:name`."""
    method: str | type | None = None
    """Instead of `network`: a `Method` subclass, or its `module:name`."""
    summary: str = ""
    family: str = ""
    paper: str = ""
    settings: Settings = field(default_factory=dict)
    """Settings for every recipe."""
    recipes: Mapping[str, Settings] = field(default_factory=dict)
    """What `fast` and `paper` put on top of `settings`. `scratch` replaces `fast` without initial weights."""
    argument: str = "backbone"
    outputs: tuple[Output, ...] = ("scores",)
    """What `predict` always returns."""
    needs: tuple[Literal["regions"], ...] = ()
    fallback: str | None = None
    """The method to run instead when a need is not met."""
    handles: tuple[Literal["multilabel", "scans"], ...] = ("multilabel",)
    """With `scans` the method gets whole scans. Without, the core feeds it slices and averages."""
    metadata: tuple[str, ...] = ()
    """Columns to put into `Inputs.metadata`."""
    uses_pool: bool = False
    default: bool = True
    """Whether it may stand for its family when no method is named. The first that may, does."""
    control: bool = False
    """Controls join every board, apart from the ranking."""
    keeps_training_data: bool = False
    """Whether a saved model holds images, or features of single images."""
    gmacs: float = 2.0
    """Rough billions of MACs for an image at 224 px. Only the plan's order and time estimate use it."""
    like: str | None = None
    """A method whose recipes this one takes, so that a gap between the two is not the recipes' doing."""
    images: tuple[Literal["lateral", "lungs"], ...] = ()
    """Further images to give it with each sample: its study's lateral view, or its lung mask."""
    received: Received | None = None
    """Set by a loader. `method` is then a `ReceivedMethod`."""

    def __post_init__(self) -> None:
        if (self.network is None) == (self.method is None):
            raise ValueError(f"MethodSpec '{self.name}' needs exactly one of network= and method=")


@dataclass(frozen=True)
class LoaderSpec:
    """A kind of model that was trained elsewhere. Both functions are given what the user wrote after `-m`."""

    name: str
    detect: Callable[[str], bool]
    """Is it of this kind? It should be quick, and open no connection."""
    describe: Callable[[str], MethodSpec]
    """With `received` set, and a short `name` for the row. It raises `InputError` for what it cannot know."""
    summary: str = ""
