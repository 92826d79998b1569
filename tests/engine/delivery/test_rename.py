import json

import pytest

from sightlist import Receiver
from tests.scenes import Actor, film
from tests.servers import Mosquitto, wait_for


@pytest.mark.services
def test_rename_updates_only_that_persons_retained_topics(empty, photos, faces, tmp_path):
    empty.enroll(photos / "Grace.jpg", photos / "Eileen.jpg", name="Al", on_conflict="namesake")
    clip = film(tmp_path / "a.mp4", [Actor(faces.grace, 0, 1), Actor(faces.eileen, 1, 2)])
    with Mosquitto(tmp_path) as broker:

        def get_retained_names():
            retained = broker.retained()
            states = (retained.get(f"sightlist/person/{person_id}", "{}") for person_id in (1, 2))
            return [json.loads(state).get("person") for state in states]

        receiver = Receiver(name="broker", url=broker.url, home_assistant=True)
        with empty.serve(clip, receivers=[receiver], port=0):
            wait_for(lambda: get_retained_names() == ["Al", "Al"])
            empty.backup(tmp_path / "backup")
            empty.edit(1, name="Grace")
            wait_for(lambda: get_retained_names() == ["Grace", "Al"])
            empty.restore(tmp_path / "backup", replace=True)
            wait_for(lambda: get_retained_names() == ["Al", "Al"])
            empty.edit(2, name="Eileen")
            wait_for(lambda: get_retained_names() == ["Al", "Eileen"])
        config = broker.retained()["homeassistant/sensor/sightlist/person_2/config"]
    assert json.loads(config)["name"] == "Eileen last seen"
