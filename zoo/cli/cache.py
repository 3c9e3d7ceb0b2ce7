from typing import Annotated

from rich.filesize import decimal

from zoo.cli import options as o
from zoo.cli.show import show
from zoo.storage.files import zoo_home


def cache(
    clear: Annotated[
        str | None,
        o.option(None, "Delete this part. No result is lost.", metavar="pixels|stages|weights|all"),
    ] = None,
) -> None:
    """Show the sizes of what ZOO_HOME holds, or clear it."""
    from zoo.data import cache_parts

    if clear:
        show(f"Freed {decimal(cache_parts.clear(clear))}.")
    sizes = cache_parts.part_sizes()
    show(f"Cache: {zoo_home()}", *(f"  {part}: {decimal(size)}" for part, size in sizes.items()))
