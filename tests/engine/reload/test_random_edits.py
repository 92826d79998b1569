"""Property: under random edits of `streams.yaml` a run never ends, and loses or leaks no hit.

The last save restores every receiver's first filter. Each receiver must then have exactly the
hits that this filter selects, including those raised while it was removed, narrowed or renamed.
"""

import copy
import json
import random
import time

import pytest

from tests.servers import wait_for

_EDIT_COUNT = 50
_INVALID_URLS = "rtsp", "rtsp;//host", "rtsp:", "", "\0", "missing.mp4", "x" * 5000, "${UNSET}"


def render_yaml(sections):
    """Values are quoted, so a truncated URL is a syntax error and is never contacted."""
    lines = []
    for section, entries in sections.items():
        lines.append(f"{section}:" + ("" if entries else " []"))
        for entry in entries:
            for index, (key, value) in enumerate(entry.items()):
                lines.append(f"{'   ' if index else '  -'} {key}: {json.dumps(value)}")
    return "\n".join([*lines, ""])


def apply_lasting_edit(rng, sections, hooks):
    camera, receiver = rng.choice(sections["streams"]), rng.choice(sections["receivers"])
    match rng.randrange(6):
        case 0 | 1:
            receiver["name"] = f"receiver-{rng.getrandbits(32)}"
        case 2:
            camera["min_face"] = rng.randint(60, 90)
        case 3:
            rng.shuffle(rng.choice(list(sections.values())))
        case 4:
            first_section = next(iter(sections))
            sections[first_section] = sections.pop(first_section)
        case 5:
            rng.choice(hooks).set_available(rng.random() < 0.3)


def render_temporary_edit(rng, sections):
    sections, text = copy.deepcopy(sections), render_yaml(sections)
    camera, receiver = rng.choice(sections["streams"]), rng.choice(sections["receivers"])
    match rng.randrange(10):
        case 0:
            return text[: rng.randrange(len(text))].encode()
        case 1 | 2:
            lines = text.splitlines(keepends=True)
            return "".join(lines[: rng.randrange(len(lines))]).encode()
        case 3:
            return rng.randbytes(200)
        case 4:
            camera["url"] = rng.choice(_INVALID_URLS)
        case 5:
            rng.choice([camera, receiver])["lists"] = ["Bared"]
        case 6:
            receiver["streams"] = ["door"]
            receiver["events"] = rng.choice(["hit", "fault"])
        case 7:
            sections["receivers"].remove(receiver)
        case 8:
            sections[rng.choice(list(sections))] = []
        case 9:
            camera[rng.choice(["rate", "zones", "decoder", "recorder"])] = rng.choice([-1, "aac"])
    return render_yaml(sections).encode()


@pytest.mark.parametrize(("seed", "workers"), [(1, None), (2, 2)])
def test_random_edits_lose_no_hit(site, config, door, hooks, seed, workers):
    rng, (everything, barred, entrance) = random.Random(seed), hooks
    sections = {
        "streams": [door | {"min_face": 80}, door | {"name": "yard", "min_face": 80}],
        "receivers": [
            everything.make_settings("everything"),
            barred.make_settings("barred", lists=["Barred"]),
            entrance.make_settings("entrance", streams=["door"]),
        ],
    }
    config.path.write_text(render_yaml(sections))
    with site.watch(config=config.path, workers=workers) as run:
        wait_for(lambda: run.summary.hits)
        for _ in range(_EDIT_COUNT):
            apply_lasting_edit(rng, sections, hooks)
            is_temporary = rng.random() < 0.7
            content = render_temporary_edit(rng, sections) if is_temporary else None
            config.path.write_bytes(render_yaml(sections).encode() if content is None else content)
            time.sleep(rng.choice([0.01, 0.1, 0.2, 0.5]))
            assert run.running, config.path.read_bytes()

        for hook in hooks:
            hook.set_available(True)
        final_camera = door | {"name": "final", "min_face": 80}
        config.save([*sections["streams"], final_camera], sections["receivers"])
        wait_for(lambda: any(hit.stream == "final" for hit in site.hits()))

        def get_expected_ids():
            hits = site.hits(limit=10_000)
            return [
                {hit.id for hit in hits},
                {hit.id for hit in hits if hit.list == "Barred"},
                {hit.id for hit in hits if hit.stream == "door"},
            ]

        wait_for(lambda: [hook.get_hit_ids() for hook in hooks] == get_expected_ids())
        assert (run.running, run.summary.config_error) == (True, None)
    assert all(get_expected_ids())
