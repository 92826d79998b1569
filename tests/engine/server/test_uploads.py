"""Uploads and recordings over HTTP are judged by their content."""

import tempfile

from tests.recordings import make_images, mux, write_file
from tests.servers import wait_for


def test_upload_is_a_photo_or_a_clip_whatever_its_name(serve, photos):
    _, clients = serve()
    uploads = {"Eileen.jpg": mux("mpegts"), "Grace.mp4": (photos / "Grace.jpg").read_bytes()}
    files = [("files", upload) for upload in uploads.items()]
    clip, photo = clients["administrator"].post("/api/v1/people", files=files).json()
    assert (clip["status"], photo["status"]) == ("refused", "enrolled")
    assert clip["reason"].startswith("not a photo")


def test_refused_clip_names_the_command_that_enrolls_it(serve):
    files = {"files": ("Eileen.mp4", mux("matroska"), "video/mp4")}
    (result,) = serve()[1]["operator"].post("/api/v1/people", files=files).json()
    assert result["reason"].endswith("enroll clips with `sightlist enroll`")


def test_enrolled_upload_is_never_written_to_disk(serve, empty, photos, tmp_path, monkeypatch):
    _, clients = serve()
    empty.enroll(photos / "Eileen.jpg")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    # The padding exceeds the size at which Starlette spools an upload by default.
    files = {"files": ("Grace.jpg", (photos / "Grace.jpg").read_bytes() + bytes(2**21))}
    for expected_status in ("enrolled", "unchanged"):
        (result,) = clients["operator"].post("/api/v1/people", files=files).json()
        assert (result["name"], result["status"]) == ("Grace", expected_status)
    assert empty.person("Grace").sources == ["Grace.jpg"]


def test_cameras_route_lists_unread_ranges(serve, tmp_path):
    content = mux("matroska", make_images(72))
    serving, clients = serve(write_file(tmp_path / "cut.mkv", content[: len(content) // 2]))
    wait_for(lambda: serving.watch.summary.streams[0].state == "failed")
    (camera,) = clients["viewer"].get("/api/v1/cameras").json()
    assert [unread["reason"] for unread in camera["unread"]] == ["the file is truncated"]
