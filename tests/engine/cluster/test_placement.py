import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightlist.cluster.placement import measured_loads, place
from sightlist.pipeline.run import Usage
from sightlist.status import StreamStatus

loads = st.dictionaries(st.text("abcdef", min_size=1, max_size=3), st.floats(0.01, 2), max_size=30)
capacities = st.dictionaries(st.integers(0, 5), st.sampled_from([1, 2, 8]), min_size=1)


@given(loads, capacities, capacities)
def test_cameras_move_only_when_they_must_or_it_evens_the_load(loads, before, after):
    def peak(homes):
        return max(sum(loads[c] for c in homes if homes[c] == n) / after[n] for n in after)

    homes = place(loads, {}, before, loads, None)
    kept, evened = (place(loads, homes, after, loads, tolerance) for tolerance in (None, 0))
    assert kept.keys() == evened.keys() == loads.keys()
    assert all(kept[name] == node for name, node in homes.items() if node in after)
    assert peak(evened) <= peak(kept) + 1e-9
    slack = 1.34 * max(loads.values(), default=0) / min(after.values())
    assert peak(evened) <= sum(loads.values()) / sum(after.values()) + slack + 1e-9
    assert place(loads, evened, after, loads, 0) == evened


def test_a_busy_camera_is_measured_and_gets_a_node_of_its_own():
    def stream(name, frames, looks):
        counts = {"frames": frames, "analysed": frames // 5, "looks": looks}
        return StreamStatus(name, "running", width=800, height=600, **counts)

    before = Usage([stream(name, 0, 0) for name in "abcd"])
    streams = [stream("a", 300, 1000), *(stream(name, 300, 0) for name in "bcd")]
    measured = measured_loads(before, Usage(streams, 6, {"decode": 1, "embed": 4}), 10)
    assert measured == pytest.approx({"a": 0.45, "b": 0.05, "c": 0.05, "d": 0.05})
    homes = place("abcd", {"a": 0, "b": 0, "c": 1, "d": 1}, {0: 1, 1: 1}, measured, 0.25)
    assert homes == {"a": 0, "b": 1, "c": 1, "d": 1}
