"""What each camera costs, and which pipeline should have it."""

from collections.abc import Hashable, Iterable, Mapping
from statistics import median

from sightlist.pipeline.run import Usage
from sightlist.status import StreamStatus

_UNMEASURED = 0.1  # cores
_IDLE = 0.005


def measured_loads(before: Usage, after: Usage, seconds: float) -> dict[str, float]:
    """In cores. Each stage's time goes to the cameras in proportion to their work in it.

    A camera that loses frames is given what it would cost without the loss. One that was not
    running throughout is left out.
    """
    earlier = {stream.name: stream for stream in before.streams}
    work: dict[str, tuple[float, float, float]] = {}
    wanted: dict[str, float] = {}
    steady = set()
    for stream in after.streams:
        if (old := earlier.get(stream.name)) and old.frames <= stream.frames:
            if old.state == stream.state == "running" and old.reconnects == stream.reconnects:
                steady.add(stream.name)
            frames, analysed, dropped, looks = _growth(old, stream)
            pixels = (stream.width or 0) * (stream.height or 0)
            work[stream.name] = frames * pixels, analysed * pixels, looks
            wanted[stream.name] = min((analysed + dropped) / max(analysed, 1), 4) if dropped else 1
    spent = {k: v - before.stage_seconds.get(k, 0) for k, v in after.stage_seconds.items()}
    decode, looking = spent.get("decode", 0), spent.get("embed", 0) + spent.get("align", 0)
    stages = decode, max(after.cpu_seconds - before.cpu_seconds - decode - looking, 0), looking
    totals = [sum(amounts) or 1 for amounts in zip(*work.values(), strict=True)]
    return {
        name: max(
            wanted[name]
            * sum(a / t * s for a, t, s in zip(own, totals, stages, strict=True))
            / seconds,
            _IDLE,
        )
        for name, own in work.items()
        if name in steady
    }


def _growth(old: StreamStatus, new: StreamStatus) -> list[int]:
    return [getattr(new, k) - getattr(old, k) for k in ("frames", "analysed", "dropped", "looks")]


def place[Key: Hashable](
    cameras: Iterable[str],
    present: Mapping[str, Key],
    capacities: Mapping[Key, float],
    loads: Mapping[str, float],
    tolerance: float | None,
) -> dict[str, Key]:
    """Cameras stay where they are. Others go, heaviest first, to whichever has most room.

    With a `tolerance`, cameras also leave the fullest while it is that much fuller, as a share of
    its capacity, than the emptiest.
    """
    if not capacities:
        return {}
    usual = median(loads.values()) if loads else _UNMEASURED
    cost = {name: loads.get(name, usual) for name in cameras}
    hands: dict[Key, set[str]] = {key: set() for key in capacities}
    used = dict.fromkeys(capacities, 0.0)

    def give(name: str, key: Key) -> None:
        hands[key].add(name)
        used[key] += cost[name]

    def fullness(key: Key, more: float = 0) -> float:
        return (used[key] + more) / capacities[key]

    homeless = []
    for name in cost:
        if name in present and present[name] in hands:
            give(name, present[name])
        else:
            homeless.append(name)
    for name in sorted(homeless, key=lambda name: -cost[name]):
        give(name, min(hands, key=lambda key: fullness(key, cost[name])))

    while tolerance is not None:
        full, free = max(hands, key=fullness), min(hands, key=fullness)
        peaks = {n: max(fullness(full, -cost[n]), fullness(free, cost[n])) for n in hands[full]}
        best = min(sorted(peaks), key=peaks.__getitem__, default=None)
        if best is None or fullness(full) - fullness(free) <= tolerance:
            break
        if peaks[best] > fullness(full) - 0.25 * cost[best] / capacities[full]:
            break
        hands[full].remove(best)
        used[full] -= cost[best]
        give(best, free)
    return {name: key for key, hand in hands.items() for name in hand}
