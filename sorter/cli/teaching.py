"""Options and printing shared by the commands that change a recipe."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.cli.common import complain, out, print_json, table

if TYPE_CHECKING:
    from sorter.teaching.report import TeachingReport


def _a_number(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("not a number")
    return value


StrictnessOption = Annotated[
    float | None,
    typer.Option(min=-5, max=5, callback=_a_number, help="Above 0 rejects more, below 0 less."),
]
ActivateOption = Annotated[bool, typer.Option(help="Put the new version in force at once.")]


def print_report(report: TeachingReport, data: Path, is_active: bool, as_json: bool) -> None:
    from sorter.store.atomic import replacing
    from sorter.teaching.report import contact_sheet

    sheet: Path | None = None
    try:
        with replacing(data / "masks.png") as file:
            contact_sheet(report).save(file, "PNG", compress_level=1)
        sheet = data / "masks.png"
    except OSError as error:  # the recipe itself is saved
        complain(f"the contact sheet was not saved: {error}")
    print_fields(report.fields() | {"contact_sheet": sheet and str(sheet)}, is_active, as_json)


def print_fields(report: dict[str, Any], is_active: bool, as_json: bool) -> None:
    if as_json:
        print_json(report | {"active": is_active})
        return
    out.print(f"{report['recipe']} is {'in force' if is_active else 'not in force'}.")
    out.print(table(("class", "pictures"), report["classes"].items()))
    for line in (report["accuracy"], *report["advice"]):
        out.print(line)
    for suspect in report["suspects"]:
        out.print("Example {example} ({class}, {item}) {why}.".format_map(suspect))
    sheet = report.get("contact_sheet")
    out.print(f"Check the masks in {sheet}" if sheet else "`sorter recipe show` draws the masks.")
