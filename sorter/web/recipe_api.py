"""Recipes: their versions, reports, previews and edits."""

from dataclasses import asdict, replace
from typing import Annotated

from fastapi import APIRouter, Body, Response
from pydantic import Field

from sorter.core.errors import SorterError
from sorter.core.recipes import MOST_STRICTNESS, ClassOptions
from sorter.core.settings.base import Section
from sorter.core.settings.routes import Route
from sorter.line.routing import Router
from sorter.station.controls import Fields
from sorter.station.live import Station
from sorter.teaching.preview import bin_changes
from sorter.teaching.recipes import Recipes
from sorter.teaching.report import contact_sheet
from sorter.teaching.strictness import plot, trade_offs
from sorter.web.answers import one_at_a_time, picture


class Options(Section):
    routes: tuple[Route, ...]
    strictness: float = Field(ge=-MOST_STRICTNESS, le=MOST_STRICTNESS)


class ClassChange(Section):
    label: str
    is_bad: bool
    strictness: float = Field(ge=-MOST_STRICTNESS, le=MOST_STRICTNESS)


class Removal(Section):
    examples: tuple[int, ...] = ()
    classes: tuple[str, ...] = ()


def router(station: Station) -> APIRouter:
    api, recipes = APIRouter(prefix="/api/recipes"), Recipes(station.data)
    store = recipes.store

    @api.get("")
    def versions() -> Fields:
        newest_first = sorted(store.versions(), key=lambda v: (v.saved, v.version), reverse=True)
        listed = [asdict(version) | {"title": version.title} for version in newest_first]
        if (key := store.active()) is None:
            return {"versions": listed, "active": None}
        manifest, _ = store.peek(key)
        active = {
            "title": f"{key[0]}@{key[1]}",
            "classes": sorted({example.label for example in manifest.examples}),
            "strictness": manifest.strictness,
            "options": {label: asdict(own) for label, own in manifest.options.items()},
            "routes": [route.model_dump(by_alias=True) for route in manifest.routes],
        }
        return {"versions": listed, "active": active}

    @api.get("/report")
    def report(title: str) -> Fields:
        with one_at_a_time:
            return recipes.report(store.find(title)).fields()

    @api.get("/masks.png")
    def masks(title: str) -> Response:
        with one_at_a_time:
            return picture(contact_sheet(recipes.report(store.find(title))))

    @api.get("/preview")
    def preview(title: str) -> Fields:
        with one_at_a_time:
            changes, tried = bin_changes(station.data, station.settings, store.find(title))
        return {"tried": tried, "changes": [change.fields() for change in changes]}

    @api.post("/use")
    def use(title: Annotated[str, Body(embed=True)]) -> Fields:
        key = store.find(title)
        Router(station.settings, store.peek(key)[0].routes)  # refuses routes that do not fit
        store.activate(key)
        return versions()

    @api.post("/rollback")
    def rollback() -> Fields:
        store.roll_back()
        return versions()

    @api.post("/options")
    def options(new: Options) -> Fields:
        """Like `remove`, this saves a version that is not yet in force."""
        Router(station.settings, new.routes)
        with one_at_a_time:
            note = "set routes, strictness"
            return recipes.change(lambda r: replace(r, **dict(new)), note, False).fields()

    @api.get("/strictness")
    def strictness() -> Fields:
        with one_at_a_time:
            return {"classes": [one.fields() for one in trade_offs(station.data)]}

    @api.get("/strictness.png")
    def strictness_plot(label: str) -> Response:
        with one_at_a_time:
            for one in trade_offs(station.data):
                if one.label == label:
                    return picture(plot(one))
        raise SorterError(f"the recipe in force has no good class {label!r}")

    @api.post("/class")
    def change_class(new: ClassChange) -> Fields:
        def edit(old: ClassOptions) -> ClassOptions:
            return replace(old, is_bad=new.is_bad, strictness=new.strictness)

        with one_at_a_time:
            return recipes.change_class(new.label, edit, False).fields()

    @api.post("/remove")
    def remove(unwanted: Removal) -> Fields:
        with one_at_a_time:
            return recipes.remove(unwanted.examples, unwanted.classes, False).fields()

    return api
