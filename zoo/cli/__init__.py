"""The `zoo` command. Each command imports its work only when it runs, so that `--help` is instant."""

import errno
import io
import sys
from typing import Annotated

import typer

from zoo.cli import (
    audit,
    bench,
    cache,
    check,
    evaluate,
    export,
    fetch,
    info,
    leaderboard,
    listing,
    new,
    predict,
    remove,
    share,
    submit,
)
from zoo.cli.brief_help import BriefHelpCommand
from zoo.contract.errors import InputError
from zoo.storage.names import printable

app = typer.Typer(
    help="A model zoo and benchmark harness for chest X-ray and CT. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("list")(listing.list_methods)
for command in (
    info.info,
    bench.bench,
    evaluate.evaluate,
    audit.audit,
    leaderboard.leaderboard,
    share.share,
    submit.submit,
    remove.remove,
    predict.predict,
    export.export,
    fetch.fetch,
    cache.cache,
    new.new,
    check.check,
):
    has_brief_help = command in (bench.bench, evaluate.evaluate, audit.audit)
    app.command(cls=BriefHelpCommand if has_brief_help else None)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"chestzoo {version('chestzoo')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class's name may be more than its encoding can hold.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(windows_expand_args=False)  # Or typer would expand *, ~ and % in patterns and names.
    except InputError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            notes = getattr(error, "__notes__", [])
            mend = " ".join(
                ["Change its permissions, or choose another place with --out or ZOO_HOME.", *notes]
            )
            print(printable(f"Error: {error.filename}: {error.strerror}. {mend}"), file=sys.stderr)
            sys.exit(2)
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print("Error: the disk is full. Make room, and the same command carries on.", file=sys.stderr)
        sys.exit(1)
