"""Listing, changing and carrying recipes."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from sorter.cli.common import (
    ConfigOption,
    DataOption,
    JsonOption,
    complain,
    data_folder,
    line_settings,
    out,
    print_json,
    print_rows,
)
from sorter.cli.teaching import ActivateOption, StrictnessOption, print_report
from sorter.core.errors import SorterError

app, group = typer.Typer(), typer.Typer(no_args_is_help=True)
app.add_typer(group, name="recipe", help="List, switch, change, export and import recipes.")
Title = Annotated[str, typer.Argument(help="NAME, or NAME@VERSION.")]
ActiveTitle = Annotated[str | None, typer.Argument(help="By default, the one in force.")]


@group.command("list")
def list_versions(data: DataOption = None, as_json: JsonOption = False) -> None:
    """Every version of every recipe."""
    from sorter.store.recipes import RecipeStore

    rows = [
        {"recipe": v.title, "active": v.is_active, "saved": v.saved, "note": v.note}
        for v in RecipeStore(data_folder(data)).versions()
    ]
    print_rows(rows, as_json, "Nothing is taught yet.")


@group.command()
def show(title: ActiveTitle = None, data: DataOption = None, as_json: JsonOption = False) -> None:
    """The teaching report and contact sheet of a recipe."""
    from sorter.teaching.recipes import Recipes

    recipes = Recipes(data_folder(data))
    key = recipes.store.find(title)
    print_report(recipes.report(key), data_folder(data), key == recipes.store.active(), as_json)


@group.command()
def use(title: Title, data: DataOption = None, as_json: JsonOption = False) -> None:
    """Put a recipe in force. A running service follows within a second."""
    from sorter.store.recipes import RecipeStore

    store = RecipeStore(data_folder(data))
    store.activate(key := store.find(title))
    _print_active(key, as_json)


@group.command()
def rollback(data: DataOption = None, as_json: JsonOption = False) -> None:
    """Go back to the recipe that was in force before this one."""
    from sorter.store.recipes import RecipeStore

    _print_active(RecipeStore(data_folder(data)).roll_back(), as_json)


@group.command()
def preview(
    title: Title, config: ConfigOption = None, data: DataOption = None, as_json: JsonOption = False
) -> None:
    """Which recent items would go to another bin under this recipe."""
    from sorter.store.recipes import RecipeStore
    from sorter.teaching.preview import bin_changes

    key = RecipeStore(data_folder(data)).find(title)
    changes, checked = bin_changes(data_folder(data), line_settings(config, data_folder(data)), key)
    print_rows([change.fields() for change in changes], as_json, "No item would change bin.")
    if not as_json:
        out.print(f"The latest {checked} items were checked.")


@group.command()
def add(
    label: Annotated[str, typer.Argument(metavar="CLASS")],
    files: list[Path],
    activate: ActivateOption = True,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add photos to a class, new or old, of the recipe in force."""
    from sorter.store.photos import clean_name
    from sorter.teaching.photo_items import Cutter, read_examples
    from sorter.teaching.recipes import Recipes

    recipes, cutter = Recipes(data_folder(data)), Cutter()
    if key := recipes.store.active():
        manifest, belt = recipes.store.peek(key)
        cutter = Cutter(manifest.method, belt)
    examples = read_examples(clean_name(label), files, cutter, complain)
    print_report(recipes.add_examples(examples, activate), data_folder(data), activate, as_json)


@group.command()
def remove(
    example: Annotated[
        list[int] | None, typer.Option(help="A number on the contact sheet.")
    ] = None,
    label: Annotated[list[str] | None, typer.Option("--class", help="A whole class.")] = None,
    activate: ActivateOption = True,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take examples or classes out of the recipe in force."""
    from sorter.teaching.recipes import Recipes

    report = Recipes(data_folder(data)).remove(example or (), label or (), activate)
    print_report(report, data_folder(data), activate, as_json)


@group.command("set")
def set_options(
    strictness: StrictnessOption = None,
    label: Annotated[str | None, typer.Option("--class", help="Change only this class.")] = None,
    bad: Annotated[
        bool | None, typer.Option("--bad/--good", help="Whether the class shows flawed items.")
    ] = None,
    size: Annotated[bool | None, typer.Option(help="Let the items' size count.")] = None,
    routes: Annotated[Path | None, typer.Option(help="A YAML file with a `routes` list.")] = None,
    activate: ActivateOption = True,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change how strict the recipe in force or a class is, whether size counts, or its routing."""
    from sorter.core.settings.loading import load_routes
    from sorter.store.photos import clean_name
    from sorter.teaching.recipes import Recipes

    if label is not None or bad is not None:
        own: dict[str, Any] = {"strictness": strictness, "is_bad": bad}
        own = {key: value for key, value in own.items() if value is not None}
        if label is None or not own or size is not None or routes:
            raise SorterError(
                "--class goes with --strictness, --bad or --good, and only with those"
            )
        recipes = Recipes(data_folder(data))
        report = recipes.change_class(clean_name(label), lambda old: replace(old, **own), activate)
        print_report(report, data_folder(data), activate, as_json)
        return
    given = {"strictness": strictness, "use_size": size, "routes": routes and load_routes(routes)}
    changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if not changes:
        raise SorterError("give --strictness, --size, --no-size or --routes")
    note = f"set {', '.join(changes)}"
    report = Recipes(data_folder(data)).change(lambda r: replace(r, **changes), note, activate)
    print_report(report, data_folder(data), activate, as_json)


@group.command()
def export(
    file: Path,
    title: ActiveTitle = None,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a recipe, pictures and all, to one file."""
    from sorter.store.recipe_files import export_recipe
    from sorter.store.recipes import RecipeStore

    store = RecipeStore(data_folder(data))
    recipe = store.load(store.find(title))
    export_recipe(recipe, file)
    if as_json:
        print_json({"recipe": recipe.title, "file": str(file)})
    else:
        out.print(f"{recipe.title} is in {file}")


@group.command("import")
def import_file(
    file: Path,
    name: Annotated[str | None, typer.Option(help="Another name for it.")] = None,
    activate: ActivateOption = True,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read an exported recipe, as a new version."""
    from sorter.store.photos import clean_name
    from sorter.store.recipe_files import import_recipe
    from sorter.teaching.recipes import Recipes

    recipe = import_recipe(file)
    recipe = replace(recipe, name=clean_name(name or recipe.name))
    report = Recipes(data_folder(data)).save(recipe, "imported", activate)
    print_report(report, data_folder(data), activate, as_json)


def _print_active(key: tuple[str, int], as_json: bool) -> None:
    if as_json:
        print_json({"recipe": f"{key[0]}@{key[1]}", "active": True})
    else:
        out.print(f"{key[0]}@{key[1]} is in force.")
