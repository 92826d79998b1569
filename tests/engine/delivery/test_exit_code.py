"""A run over files reports the messages that it leaves undelivered."""

import json

from sightlist import Receiver
from sightlist.store.outbox import Outbox
from tests.scenes import Actor, film
from tests.servers import Hook


def test_undelivered_messages_fail_a_file_run_unless_another_process_delivers_them(
    cli, empty, photos, faces, tmp_path
):
    empty.enroll(photos / "Grace.jpg")
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1)])
    with Hook() as hook:
        settings = {"name": "desk", "url": hook.url, "secret": hook.SECRET, "events": ["hit"]}
        (tmp_path / "s.yaml").write_text(json.dumps({"streams": [], "receivers": [settings]}))
        hook.answer = lambda _: 503
        *_, summary = cli("watch", clip, "--config", "s.yaml", "--json", code=1).json
        assert (summary["hits"], summary["undelivered"]) == (1, 1)

        def count_undelivered():
            list(run := empty.watch(clip, receivers=[Receiver(**settings)]))
            return run.summary.undelivered

        lock = Outbox(empty.runtime.database).create_lock("desk")
        assert lock.try_acquire()
        assert count_undelivered() == 0
        lock.release()
        hook.answer = lambda _: 200
        assert (count_undelivered(), len(hook.events())) == (0, 3)
