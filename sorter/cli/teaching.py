"""Options and printing shared by the commands that change a recipe."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.cli.output import print_json, say, table
from sorter.cli.saving import save_contact_sheet
from sorter.core.errors import SorterError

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
LossOption = Annotated[
    float | None,
    typer.Option(
        min=0.5,
        max=50,
        callback=_a_number,
        metavar="PERCENT",
        help="Set the strictness at which about this share of good items is lost. It starts at 5.",
    ),
]


def chosen_strictness(strictness: float | None, loss_percent: float | None) -> float | None:
    """The strictness that --strictness or --loss asks for, or None if neither was given."""
    if loss_percent is None:
        return strictness
    if strictness is not None:
        raise SorterError("give --strictness or --loss, not both")
    from sorter.core.recipes import MOST_STRICTNESS
    from sorter.recognition.inspection.score import strictness_for_loss

    wanted = round(strictness_for_loss(loss_percent / 100), 1)
    return max(wanted, -MOST_STRICTNESS) + 0.0  # adding zero turns -0.0 into 0.0


def only_given(**options: Any) -> dict[str, Any]:
    """The options that the user gave, which are those that are not None."""
    return {key: value for key, value in options.items() if value is not None}


def print_report(
    report: TeachingReport, data: Path, is_active: bool, as_json: bool, **more: object
) -> None:
    """Print a teaching report with these further fields, and save its contact sheet."""
    from sorter.teaching.report import contact_sheet

    more["contact_sheet"] = save_contact_sheet(contact_sheet(report), data / "masks.png")
    print_fields(report.fields() | more, is_active, as_json)


def print_fields(report: dict[str, Any], is_active: bool, as_json: bool) -> None:
    """Print a teaching report that is given as `TeachingReport.fields`."""
    if as_json:
        print_json(report | {"active": is_active})
        return
    say(f"{report['recipe']} is {'in force' if is_active else 'not in force'}.")
    if fingerprint := report.get("fingerprint"):
        say(f"Its fingerprint is {fingerprint}.")
    own, goes = report["class_strictness"], report["goes"]
    strictness = {label: report["strictness"] + own.get(label, 0) for label in report["classes"]}
    strictness |= dict.fromkeys(report["bad_classes"], "none: a bad class")
    rows = [
        (label, count, strictness[label], goes.get(label, "by the settings"))
        for label, count in report["classes"].items()
    ]
    say(table(("class", "pictures", "strictness", "goes"), rows))
    if report["method"] != "combined" or not report["use_size"]:
        size = "counts" if report["use_size"] else "does not count"
        say(f"The method is {report['method']}, and size {size}.")
    for line in (report["accuracy"], *report["advice"]):
        say(line)
    for suspect in report["suspects"]:
        source = suspect["file"] or f"{suspect['class']}, {suspect['item']}"
        say(f"Example {suspect['example']} ({source}) {suspect['why']}.")
    sheet = report.get("contact_sheet")
    say(f"Check the masks in {sheet}" if sheet else "`sorter recipe show` draws the masks.")
