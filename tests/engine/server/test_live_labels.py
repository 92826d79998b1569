"""The labels of a live view follow the list while the person stays in view."""

from sightlist import Camera
from tests.scenes import Actor, film
from tests.servers import wait_for


def test_label_follows_a_rename_and_an_erasure(serve, empty, photos, faces, tmp_path):
    empty.enroll(photos / "Grace.jpg")
    clip = film(tmp_path / "door.mp4", [Actor(faces.grace, 0, 90)], rate=2)
    _, clients = serve(Camera(url=clip, realtime=True))

    def get_labels():
        response = clients["viewer"].get("/api/v1/cameras/picture", params={"stream": "door"})
        picture = response.json() if response.status_code == 200 else None
        return picture and [face["person"] for face in picture["faces"]]

    wait_for(lambda: get_labels() == ["Grace"])
    empty.edit("Grace", name="Grace Hopper")
    wait_for(lambda: get_labels() == ["Grace Hopper"])
    assert len(empty.hits()) == 1
    empty.remove("Grace Hopper")
    wait_for(lambda: get_labels() == [None])
