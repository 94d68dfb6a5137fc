"""A progress bar on a terminal, and a few plain lines anywhere else."""

import contextlib
from collections.abc import Callable, Iterator

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from sorter.cli.common import console


@contextlib.contextmanager
def progress(doing: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with how many are done, of how many."""
    if not (err := console(True)).is_terminal:
        told = 0

        def tell(done: int, total: int) -> None:
            nonlocal told
            if 4 * done // total > told:
                told = 4 * done // total
                err.print(f"{doing} {done} of {total}")

        yield tell
        return
    columns = TextColumn(doing, markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=err, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
