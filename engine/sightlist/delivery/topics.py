"""MQTT topics, which are built from ids, and Home Assistant's descriptions of them."""

import hashlib
import re

from sightlist.json_text import to_json
from sightlist.results import Hit


def camera_id(name: str) -> str:
    """The name itself, if it is fit to be one."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    return hashlib.sha256(name.encode()).hexdigest()[:16]


class Topics:
    def __init__(self, prefix: str, home_assistant: bool) -> None:
        self.available, self.events = f"{prefix}/available", f"{prefix}/events"
        self._prefix, self._node, self._discovery = prefix, prefix.replace("/", "_"), home_assistant

    def camera(self, name: str, leaf: str) -> str:
        return f"{self._prefix}/camera/{camera_id(name)}/{leaf}"

    def of_camera(self, name: str, up: bool) -> dict[str, str]:
        """Its retained messages."""
        key, status = f"camera_{camera_id(name)}", self.camera(name, "status")
        return {
            **self._entity(
                *("binary_sensor", f"{key}_status", name, status),
                device_class="connectivity",
                payload_on="online",
                payload_off="offline",
            ),
            **self._entity(
                "event", f"{key}_hit", f"{name} hit", self.camera(name, "hit"), event_types=["hit"]
            ),
            status: "online" if up else "offline",
        }

    def of_person(self, hit: Hit) -> dict[str, str]:
        """The retained messages that say where someone was last seen."""
        topic = f"{self._prefix}/person/{hit.person_id}"
        seen = {key: getattr(hit, key) for key in ("id", "person", "stream", "time", "score")}
        return {
            **self._entity(
                *("sensor", f"person_{hit.person_id}", f"{hit.person} last seen", topic),
                device_class="timestamp",
                value_template="{{ value_json.time }}",
                json_attributes_topic=topic,
            ),
            topic: to_json(seen),
        }

    def _entity(self, kind: str, key: str, name: str, topic: str, **own: object) -> dict[str, str]:
        if not self._discovery:
            return {}
        description = {
            "name": name,
            "unique_id": f"{self._node}_{key}",
            "state_topic": topic,
            "availability_topic": self.available,
            "device": {"identifiers": [self._node], "name": "Sightlist"},
            "origin": {"name": "Sightlist"},
            **own,
        }
        return {f"homeassistant/{kind}/{self._node}/{key}/config": to_json(description)}
