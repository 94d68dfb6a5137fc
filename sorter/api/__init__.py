"""The Python interface, which `sorter` itself exports."""

from sorter.api.recipe import Found, Recipe, open_recipe, teach
from sorter.api.watching import Item, items
from sorter.core.errors import SorterError
from sorter.core.items import Reason, Size, Verdict
from sorter.core.pictures import Box

__all__ = [
    "Box",
    "Found",
    "Item",
    "Reason",
    "Recipe",
    "Size",
    "SorterError",
    "Verdict",
    "items",
    "open_recipe",
    "teach",
]
