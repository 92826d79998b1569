"""A command that is killed leaves no copy of personal data that erasure would miss."""

import random
import signal
import subprocess
import sys

import pytest

from sightlist import NotFoundError, Sightlist
from sightlist.new_files import create_staging_directory
from sightlist.store.sqlite_database import SqliteDatabase
from tests.engine.store.test_privacy import ago, hit
from tests.engine.store.test_restore import add_photo
from tests.servers import wait_for

KILL_BEFORE_RENAME = """
import os, signal, sys
from sightlist import Sightlist
os.fsync = lambda _: os.killpg(0, signal.SIGKILL)
getattr(Sightlist(sys.argv[1]), sys.argv[2])(sys.argv[3])
"""


@pytest.mark.parametrize("method", ["backup", "export_people"])
def test_killed_export_leaves_no_partial_file(listed, tmp_path, method):
    data = listed.runtime.settings.data.folder
    (output_directory := tmp_path / "output").mkdir()
    command = [sys.executable, "-c", KILL_BEFORE_RENAME, data, method, output_directory / "a.csv"]
    process = subprocess.run(command, start_new_session=True, check=False)
    assert process.returncode == -signal.SIGKILL
    wait_for(lambda: not any(output_directory.iterdir()))


def test_backup_deletes_abandoned_staging_directories_only(empty, tmp_path):
    add_photo(empty, "Grace")
    (abandoned := tmp_path / "sightlist-staging-abc.part").mkdir()
    (abandoned / "content").write_bytes(b"Grace")
    (download := tmp_path / "video.abcd1234.part").write_bytes(b"another program's")
    with create_staging_directory(tmp_path) as in_use:
        (in_use / "content").write_bytes(b"Grace")
        empty.backup(tmp_path / "backup")
        assert set(tmp_path.glob("*.part")) == {in_use, download}


@pytest.mark.parametrize("interrupted_step", ["rewrite", "scrub"])
def test_repeating_an_interrupted_erasure_removes_the_fragments(
    empty, data, tmp_path, monkeypatch, interrupted_step
):
    def interrupt(_):
        raise KeyboardInterrupt

    generator = random.Random(0)
    names = [f"name{generator.getrandbits(60):x}" for _ in range(60)]
    empty.runtime.hits.save([hit(str(n), names[n % 60], ago(0)) for n in range(600)], {}, 30)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(SqliteDatabase, interrupted_step, interrupt)
        empty.remove(*names[:40])
    with Sightlist(data) as repeated, pytest.raises(NotFoundError):
        repeated.remove(*names[:40])
    content = b"".join(path.read_bytes() for path in (tmp_path / "data").iterdir())
    assert [name for name in names if name.encode() in content] == names[40:]
