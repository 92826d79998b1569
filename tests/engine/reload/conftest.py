import pytest
import yaml

from sightlist import operation, reloading
from sightlist.delivery import courier, dispatch
from tests.servers import PATIENCE, Hook, wait_for


@pytest.fixture(autouse=True)
def _shorten_intervals(monkeypatch):
    monkeypatch.setattr(reloading, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(reloading, "_RETRY_SECONDS", 0.1)
    monkeypatch.setattr(reloading, "_PREFIX_DELAY_SECONDS", 0)
    monkeypatch.setattr(operation, "_MAINTENANCE_SECONDS", 0.1)
    monkeypatch.setattr(courier, "_LONGEST_PAUSE", 0.1)
    monkeypatch.setattr(dispatch, "_LAST_SECONDS", PATIENCE)


class ConfigFile:
    def __init__(self, path, caplog):
        self.path, self._caplog = path, caplog

    def save(self, streams, receivers=None):
        sections = {"streams": streams} | ({} if receivers is None else {"receivers": receivers})
        self.path.write_text(yaml.safe_dump(sections, sort_keys=False))
        return self.path

    def apply(self, streams, receivers=None):
        """Save, and wait until the run uses the new settings."""
        reload_count = self.count_reloads()
        self.save(streams, receivers)
        wait_for(lambda: self.count_reloads() > reload_count)

    def count_reloads(self):
        return self._caplog.text.count("is now in use")


@pytest.fixture
def config(tmp_path, caplog):
    caplog.set_level("INFO", "sightlist")
    return ConfigFile(tmp_path / "streams.yaml", caplog)


@pytest.fixture
def site(empty, photos):
    empty.enroll(photos / "Grace.jpg", list="Barred")
    empty.enroll(photos / "Eileen.jpg", list="Staff")
    return empty


@pytest.fixture
def door(turns):
    """The settings of a camera that raises one hit each second, on alternating lists."""
    return {"name": "door", "url": turns.url, "realtime": True, "cooldown": 0, "min_face": 60}


class Webhook(Hook):
    def make_settings(self, name, **filters):
        return {"name": name, "url": self.url, **filters, "secret": self.SECRET}

    def get_hit_ids(self):
        return {event["id"] for event in self.events()}

    def set_available(self, is_available):
        self.answer = lambda _: 200 if is_available else 503


@pytest.fixture
def hooks():
    with Webhook() as first, Webhook() as second, Webhook() as third:
        yield first, second, third


@pytest.fixture
def hook(hooks):
    return hooks[0]
