"""The `sorter` command."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from sorter.cli.commands import (
    bench,
    cameras,
    collection,
    commission,
    demo,
    feeding,
    grading,
    learned,
    operate,
    plant,
    recipe,
    run,
    teach,
)
from sorter.core.errors import SorterError, StuckError


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"sorter {version('sorter')}")
        raise typer.Exit


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Sort items on a conveyor belt by how they look.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )

    @app.callback()
    def options(
        version: Annotated[
            bool, typer.Option("--version", callback=_print_version, help="Show the version.")
        ] = False,
    ) -> None:
        pass

    for module in (
        demo,
        run,
        teach,
        grading,
        learned,
        operate,
        feeding,
        commission,
        cameras,
        collection,
        bench,
        recipe,
        plant,
    ):
        app.add_typer(module.app)
    return app


def main() -> None:
    # The matrices are small, and a spinning BLAS pool would take the core the gates need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and collecting at the exit frees nothing of use.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        build_app()(prog_name="sorter")
    except StuckError as error:  # a normal exit would wait for the same driver
        print(f"sorter: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    except SorterError as error:
        sys.exit(f"sorter: {learned.with_remedy(str(error))}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"sorter: {where}{error.strerror or error}")
