import hashlib
import shutil
from http.server import BaseHTTPRequestHandler

import pytest

from sightlist import ModelError
from sightlist.models.graphs import Models
from tests import model_files
from tests.servers import http_server


def hub(content_of):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = content_of(self.path.rsplit("/", 1)[1])
            self.send_response(200 if content else 403)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    return http_server(Hub)


@pytest.fixture
def with_hub(cli, tmp_path):
    del cli.environment["SIGHTLIST_MODELS"]
    # The machine's token, offline mode and timeouts are for the real hub, not for this mock.
    cli.environment = {k: v for k, v in cli.environment.items() if not k.startswith("HF_")}
    cli.environment |= {"SIGHTLIST_CACHE": str(tmp_path / "cache"), "HF_HOME": str(tmp_path / "hf")}

    def run(content_of, *arguments, code=0):
        with hub(content_of) as cli.environment["HF_ENDPOINT"]:
            return cli(*arguments, code=code)

    return run


def test_models_are_downloaded_once(with_hub, photos):
    def published(name):
        path = model_files.folder() / name
        return path.read_bytes() if path.is_file() else b""

    first = with_hub(published, "detect", photos / "Grace.jpg").out
    assert "1 face" in first
    assert with_hub(lambda _: b"", "detect", photos / "Grace.jpg").out == first


def test_a_refusing_hub_names_the_files_and_the_way_out(with_hub, models):
    message = with_hub(lambda _: b"", "demo", code=1).err
    assert all(
        part in message
        for part in (models.detector.card.file, models.embedder.card.file, "--models")
    )


def test_a_download_with_the_wrong_hash_is_refused(with_hub):
    assert "SHA-256" in with_hub(lambda _: b"something else", "demo", code=1).err


def test_a_folder_must_hold_the_right_files(tmp_path, models):
    shutil.copy(models.detector.file, tmp_path)
    with pytest.raises(ModelError, match=f"lacks:\n  {models.embedder.card.file}"):
        Models.open(tmp_path)
    (tmp_path / models.embedder.card.file).write_bytes(b"half")
    with pytest.raises(ModelError, match="damaged"):
        Models.open(tmp_path)
