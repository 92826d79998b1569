"""A run whose stdout or stderr has no reader."""

import json
import signal
import threading

from sightlist.cli.output import reserve_stdout, show
from tests.servers import Hook, wait_for


def write_config(directory, camera, receivers=()):
    stream = {"url": camera.url, "realtime": True, "cooldown": 0}
    (directory / "s.yaml").write_text(json.dumps({"streams": [stream], "receivers": receivers}))


def test_serve_continues_with_stdout_and_stderr_closed(cli, empty, photos, turns, tmp_path):
    empty.enroll(photos)
    write_config(tmp_path, turns)
    process = cli.start("serve", "--config", "s.yaml", "--port", 0, "--json")
    process.stdout.close()
    process.stderr.close()
    wait_for(lambda: len(empty.hits()) >= 2 or process.poll() is not None)
    assert process.poll() is None
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 1


def test_watch_with_a_receiver_continues_with_stdout_closed(cli, empty, photos, turns, tmp_path):
    empty.enroll(photos)
    with Hook() as hook:
        write_config(tmp_path, turns, [{"name": "desk", "url": hook.url, "secret": hook.SECRET}])
        process = cli.start("watch", "--config", "s.yaml")
        process.stdout.close()
        wait_for(lambda: len(hook.events()) >= 2 or process.poll() is not None)
        assert process.poll() is None
        process.send_signal(signal.SIGTERM)
        assert process.stderr.read().count("Hits cannot be printed: Broken pipe") == 1
    assert process.wait() == 1


def test_output_of_libraries_goes_to_stderr_during_a_run(capsys):
    with reserve_stdout():
        (thread := threading.Thread(target=print, args=("(raylet) node died",))).start()
        thread.join()
        show("{}")
    show("after")
    assert capsys.readouterr() == ("{}\nafter\n", "(raylet) node died\n")
