"""How a draft differs from the recipe in force, and how it is carried over to another version."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, TypeVar

from sorter.core.plain import spoken
from sorter.core.routes import Route
from sorter.store.manifest import Manifest, StoredExample, StoredOptions
from sorter.teaching.edits import with_name

Value = TypeVar("Value")
_WHOLES = "method", "strictness", "use_size", "belt", "camera", "learned"


def carried_over(base: Manifest, draft: Manifest, current: Manifest) -> Manifest:
    """The draft's changes to `base`, made to `current`. Where both changed, the draft's hold."""
    own, others = draft.renames_since(base), current.renames_since(base)
    renames = (*current.renames, *own)
    base = reduce(with_name, (*own, *others), base)
    three = base, reduce(with_name, others, draft), reduce(with_name, own, current)
    routes = _merged(*({r.label: m.routes_of(r.label) for r in m.routes} for m in three))
    return current.but(
        **_merged(*({key: getattr(m, key) for key in _WHOLES} for m in three)),
        examples=tuple(_merged(*map(_by_id, three)).values()),
        routes=tuple(route for of_class in routes.values() for route in of_class),
        classes=_merged(*(m.classes for m in three)),
        renames=renames,
    )


def differences(old: Manifest, new: Manifest) -> list[str]:
    """In sentences."""
    lines = []
    for step in new.renames_since(old):
        lines.append(f"{step.old} is {'merged into' if step.is_merge else 'renamed'} {step.new}.")
        old = with_name(old, step)
    lines += _example_changes(old, new)
    for label in new.labels:
        if (routes := new.routes_of(label)) != (before := old.routes_of(label)):
            lines.append(f"{label} goes {in_words(routes)}; it went {in_words(before)}.")
        was, now = (m.classes.get(label, StoredOptions()) for m in (old, new))
        if was.is_bad != now.is_bad:
            lines.append(f"{label} shows {'flawed' if now.is_bad else 'good'} items.")
        if was.strictness != now.strictness:
            lines.append(
                f"The strictness of {label} is {now.strictness:g}, not {was.strictness:g}."
            )
        if was.weighed != now.weighed:
            lines.append(f"{label} has {len(now.weighed)} weighed items, not {len(was.weighed)}.")
    wholes = {
        "method": f"The method is {new.method}.",
        "strictness": f"The strictness is {new.strictness:g}, not {old.strictness:g}.",
        "use_size": f"Size {'counts' if new.use_size else 'does not count'}.",
        "belt": "The look of the belt is kept anew.",
        "camera": "The camera's settings are kept anew.",
        "learned": f"Learned features are {'on' if new.learned else 'off'}.",
    }
    return lines + [wholes[key] for key in _WHOLES if getattr(old, key) != getattr(new, key)]


def in_words(routes: Sequence[Route]) -> str:
    """Where one class's routes send it."""

    def value(of: Any) -> str:
        if isinstance(of, dict) and of.keys() <= {"min", "max"}:
            return f"{of.get('min', 0):g}" + (f" to {of['max']:g}" if "max" in of else " or more")
        if isinstance(of, dict):
            return ", ".join(f"{name} {value(one)}" for name, one in of.items())
        if isinstance(of, tuple | list):
            return ", ".join(map(value, of))
        return f"{of:g}" if isinstance(of, float) else str(of)

    def one(route: Route) -> str:
        rest = route.model_dump(exclude_defaults=True, exclude={"label", "gate", "angle_deg"})
        terms = ", ".join(f"{spoken(key)} {value(own)}" for key, own in rest.items())
        return f"to {route.bin or 'the end of the belt'}" + (terms and f" with {terms}")

    return ", else ".join(map(one, routes)) or "by the line's own routes"


def _example_changes(old: Manifest, new: Manifest) -> Iterator[str]:
    before, after = _by_id(old), _by_id(new)
    moves = Counter(
        (before[key].label if key in before else None, after[key].label if key in after else None)
        for key in before | after
    )
    old_labels, new_labels = set(old.labels), set(new.labels)
    for (was, now), count in moves.items():
        examples = f"{count} example{'s' * (count > 1)}"
        if was is None:
            yield (
                f"{now} gains {examples}."
                if now in old_labels
                else f"{now} is new, with {examples}."
            )
        elif now is None:
            yield f"{was} loses {examples}." if was in new_labels else f"{was} is removed."
        elif was != now:
            yield f"{examples} of {was} {'are' if count > 1 else 'is'} now {now}."


def _by_id(manifest: Manifest) -> dict[str, StoredExample]:
    """One photo may have been taught twice."""
    seen, found = Counter[str](), {}
    for example in manifest.examples:
        seen[name := example.id] += 1
        found[f"{name} {seen[name]}"] = example
    return found


def _merged(
    base: Mapping[str, Value], ours: Mapping[str, Value], theirs: Mapping[str, Value]
) -> dict[str, Value]:
    merged = {}
    for key in {**theirs, **ours}:
        side = ours if ours.get(key) != base.get(key) else theirs
        if key in side:
            merged[key] = side[key]
    return merged
