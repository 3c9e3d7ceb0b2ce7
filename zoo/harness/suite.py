"""A suite: everything that decides a run, from a TOML file, options or both."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from zoo.contract.errors import InputError, listing, suggestion
from zoo.contract.samples import Source
from zoo.contract.spec import MethodSpec, Setting
from zoo.harness.records import BoardOptions
from zoo.harness.suite_file import read_suite_file, with_paths, without_empties
from zoo.registry.discovery import Registered, Registry, discover
from zoo.storage.files import relative_path
from zoo.storage.names import printable

Recipe = Literal["fast", "paper"]

SOURCE_KEYS = tuple(field.name for field in fields(Source) if field.name not in ("path", "name"))
SPLIT_KEYS = (
    "window",
    "limit",
    "split_seed",
    "resplit",
    "train_share",
    "group_copies",
    "hold_out",
    "evaluate",
)
"""With the data and `folds`, these decide which run folder a command belongs in."""
BOARD_KEYS = tuple(field.name for field in fields(BoardOptions))
_LISTS = ("by", "swap_classes")
EMBEDDED_SUITE = Path(__file__).with_name("phantoms.toml")
_STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


def _flattened(table: Any) -> Any:
    """TOML reads `mvc.lr = 1` as a table within a table."""
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = _flattened(value).items() if isinstance(value, Mapping) else None
        flat |= {key: value} if inner is None else {f"{key}.{name}": each for name, each in inner}
    return {key: str(value) if isinstance(value, Path) else value for key, value in flat.items()}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Path | Mapping) else value


type Many[T] = Annotated[list[T], BeforeValidator(_listed)]
Changes = Annotated[dict[str, Setting], BeforeValidator(_flattened)]
TuningGrid = Annotated[dict[str, list[Setting]], BeforeValidator(_flattened)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
SourceOrPath = Annotated[Source, BeforeValidator(lambda v: {"path": v} if isinstance(v, str | Path) else v)]


class RowRequest(BaseModel):
    """One row of the board. A bare name stands for a row with no changes."""

    model_config = _STRICT

    method: str
    name: str | None = None
    recipe: Recipe | None = None
    set: Changes = {}
    tune: TuningGrid = {}
    seed: Seed | None = None
    seeds: int | None = Field(default=None, ge=1)
    resolved: Changes = {}
    """In a run's own suite file: the recipe as it stood, so that the run repeats after recipes change."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"method": value} if isinstance(value, str) else value


class Suite(BaseModel):
    model_config = _STRICT

    name: str | None = None
    note: str | None = None
    """A sentence for the board."""
    out: Path | None = None
    data: Path | None = None
    reading: dict[str, Any] = {}
    """The `Source` options that stand at the top level. They hold for every source."""
    sources: Many[SourceOrPath] = []
    external: Many[SourceOrPath] = []
    pool: Path | None = None
    window: str = "lung"
    limit: int | None = Field(default=None, ge=1)

    folds: int = Field(default=1, ge=1)
    split_seed: int = Field(default=0, ge=0)
    resplit: bool = False
    train_share: dict[str, float] = {}
    group_copies: bool = True
    hold_out: str | None = None
    """A column, each of whose values is a fold's test data."""

    methods: Many[RowRequest] = []
    plugins: Many[Path] = []
    recipe: Recipe = "fast"
    set: Changes = {}
    overrides: Changes = {}
    """`--set`, which goes on top of all that the file sets."""
    tune: TuningGrid = {}
    may_go_unused: frozenset[str] = frozenset()
    """Keys of `set` and `tune` that no row need have: `-m` left out the rows that the file meant them for."""
    seed: Seed = 0
    seeds: int = Field(default=1, ge=1)

    evaluate: bool = False
    """Whether all the data is test data, for received models."""
    swap_test: bool = True
    lungs: Literal["given", "found"] = "given"
    """Whether the data's own lung masks are used where it has them."""

    rank_by: str = "auroc"
    positive: str | None = None
    against: str | None = None
    by: Many[str] = []
    grid: int = Field(default=14, ge=2, le=112)
    threshold: str = "youden"
    score_by: str = "sample"
    swap_classes: Many[str] = []

    device: str = "auto"
    on: Literal["local", "inline", "slurm"] = "local"
    slurm: dict[str, Setting] = {}
    slurm_setup: Many[str] = []
    slurm_limit: int = Field(default=32, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _gather_reading(cls, table: dict[str, Any]) -> dict[str, Any]:
        reading = {key: value for key, value in table.items() if key in SOURCE_KEYS}
        rest = {key: value for key, value in table.items() if key not in SOURCE_KEYS}
        return {"reading": reading, **rest}

    @classmethod
    def combine(cls, file: Path | None, options: Mapping[str, Any], base: Path | None = None) -> Self:
        """The file's settings with the options on top. An option that is `None` is not given.

        Its paths start from `base`, by default its own folder.
        """
        given = {key: value for key, value in options.items() if value is not None}
        given = with_paths(given, lambda path: str(path.expanduser()), sources_too=True)
        table = read_suite_file(file.expanduser(), given, base or file.expanduser().parent) if file else {}
        filed = _validated(cls, table, f"The suite {file}")
        given["overrides"] = _flattened(given.pop("set", {}))
        table["tune"] = {key: values for key, values in filed.tune.items() if key not in given["overrides"]}
        overruled: dict[str, Any] = {key: None for key in ("recipe", "seed", "seeds") if key in given}
        overruled |= {"resolved": {}} if "recipe" in given else {}
        rows = [row.model_copy(update=overruled) for row in filed.methods]
        if chosen := _listed(given.pop("methods", None)):
            by_name = {row.name or row.method: row for row in rows}
            rows = [by_name.get(row, row) if isinstance(row, str) else row for row in chosen]
            table["may_go_unused"] = {*filed.set, *filed.tune} - {*given["overrides"], *given.get("tune", ())}
        return _validated(cls, {**table, **given, "methods": rows}, "The call")

    def only_controls(self, names: Sequence[str]) -> Self:
        """The same data and split, without the methods and what only they need."""
        asked = {row.name or row.method: row for row in self.methods if row.method in names}
        rows = {name: RowRequest(method=name) for name in names} | asked
        unused = {*self.set, *self.overrides, *self.tune}
        kept = {key: getattr(self, key) for key in self.model_fields_set - {"pool", "external", "against"}}
        kept |= {"methods": list(rows.values()), "may_go_unused": unused, "on": "inline"}
        return self.model_construct(None, **kept)

    @property
    def board_options(self) -> BoardOptions:
        options: dict[str, Any] = {key: getattr(self, key) for key in BOARD_KEYS}
        options |= {key: tuple(options[key]) for key in _LISTS}
        return BoardOptions(**options)

    def data_sources(self) -> list[Source]:
        """With several sources, `data` is the folder that their paths start from."""
        shared = _validated(_OneSource, {"source": {"path": ".", **self.reading}}, "The call").source
        plain = Source(Path())
        sources = []
        for source in self.sources or [plain]:
            own = {
                key: getattr(source, key)
                for key in SOURCE_KEYS
                if getattr(source, key) != getattr(plain, key)
            }
            path = self.data / source.path if self.data else source.path
            if self.data and source.labels:
                own["labels"] = self.data / source.labels
            sources.append(Source(**{**vars(shared), **own, "path": path, "name": source.name}))
        return sources

    @property
    def rename(self) -> Mapping[str, str]:
        """The top level's, which also holds for the classes of external data and received models."""
        return _validated(_OneSource, {"source": {"path": ".", **self.reading}}, "The call").source.rename

    def skips_unreadable(self) -> bool:
        return any(source.skip_unreadable for source in (*self.data_sources(), *self.external))

    def to_table(self, folder: Path) -> dict[str, Any]:
        """For a file in `folder`. Where trials ran is left out: it is no part of the experiment."""
        where = {"out", "device", "on", "slurm", "slurm_setup", "slurm_limit"}
        table = self.model_dump(exclude={*where, "overrides", "set", "may_go_unused"}, exclude_none=True)
        table = {**table.pop("reading"), **table}
        table = with_paths(table, lambda path: relative_path(path, folder).as_posix(), not self.data)
        return without_empties(table)


def as_suite_keys(options: BoardOptions) -> dict[str, Any]:
    return vars(options) | {key: list(getattr(options, key)) for key in _LISTS}


def open_suite(file: str | Path | None, options: Mapping[str, Any]) -> tuple[Suite, Registry]:
    """With no data and no suite file, the embedded suite. A `MethodSpec` among the methods is registered."""
    methods = options.get("methods")
    methods = [methods] if isinstance(methods, str | Path | MethodSpec) else list(methods or [])
    specs = [method for method in methods if isinstance(method, MethodSpec)]
    names = [method.name if isinstance(method, MethodSpec) else _as_text(method) for method in methods]
    if file is None and options.get("data") is None and not options.get("sources"):
        file = EMBEDDED_SUITE
    given = {**options, "methods": names, **({"on": "inline"} if specs else {})}
    suite = Suite.combine(Path(file) if file else None, given)
    if suite.plugins and options.get("plugins") is None:
        named = ", ".join(map(str, suite.plugins))
        logging.getLogger(__name__).warning(printable(f"Running the code that the suite names: {named}"))
    registry = discover(suite.plugins)
    registry.methods += [Registered(spec, "the calling script") for spec in specs]
    return suite, registry


def _as_text(method: Any) -> Any:
    return str(method.expanduser().absolute()) if isinstance(method, Path) else method


class _OneSource(BaseModel):
    model_config = _STRICT
    source: Source


def _validated(model: Any, table: dict[str, Any], origin: str) -> Any:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        known = {*Suite.model_fields, *RowRequest.model_fields, *SOURCE_KEYS, "path"}
        faults = [
            f"{'.'.join(map(str, fault['loc'])).removeprefix('source.')}: "
            + (
                f"there is no such setting. {suggestion(str(fault['loc'][-1]), known)}"
                if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument")
                else f"{fault['msg']}, not {fault['input']!r}"
            )
            for fault in error.errors()
        ]
        raise InputError(f"{origin} has settings to mend:{listing(faults)}") from error
