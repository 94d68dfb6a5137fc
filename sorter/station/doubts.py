"""Changes of the settings that are valid, but more likely a slip than meant."""

from collections.abc import Iterator

from sorter.core.settings import Settings

_USUAL_VIEW_MM = 100, 1500  # little over a factor of ten, so that a slipped digit falls outside
_MOST_SCALE_CHANGE = 1.2
_MOST_DISTANCE_CHANGE = 1.25
_MOST_LAG_CHANGE_MS = 100


def doubts_about(
    old: Settings, new: Settings, frame_size_px: tuple[int, int] | None, speed_mm_s: float | None
) -> Iterator[str]:
    """`speed_mm_s` is by the old scale."""
    was, scale = old.belt.mm_per_px, new.belt.mm_per_px
    if scale and scale != was and frame_size_px:
        view_mm, (least_mm, most_mm) = scale * frame_size_px[0], _USUAL_VIEW_MM
        if was and _ratio(was, scale) > _MOST_SCALE_CHANGE:
            speed = f", and the belt {speed_mm_s * scale / was:.0f} mm/s fast" if speed_mm_s else ""
            yield (
                f"That makes the picture {view_mm:.0f} mm wide, where it was "
                f"{was * frame_size_px[0]:.0f} mm{speed}."
            )
        elif not was and not least_mm <= view_mm <= most_mm:
            yield f"That makes the picture {view_mm:.0f} mm wide."
    before = {gate.first_name: gate for gate in old.gates}
    for gate in new.gates:
        if (then := before.get(gate.first_name)) is None:
            continue
        distances_mm = then.distance_mm, gate.distance_mm
        if all(distances_mm) and _ratio(*distances_mm) > _MOST_DISTANCE_CHANGE:
            yield f"That moves {gate.name} from {then.distance_mm:g} to {gate.distance_mm:g} mm."
        if abs(gate.lag_ms - then.lag_ms) > max(_MOST_LAG_CHANGE_MS, then.lag_ms / 2):
            yield f"That takes the lag of {gate.name} from {then.lag_ms:g} to {gate.lag_ms:g} ms."


def _ratio(one: float, other: float) -> float:
    return max(one / other, other / one)
