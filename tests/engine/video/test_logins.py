import time
from http.server import BaseHTTPRequestHandler

from sightlist import Camera
from tests.servers import http_server, wait_for


def test_a_refused_password_is_not_tried_until_the_camera_locks(listed):
    tries = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            if "Authorization" in self.headers:
                tries.append(time.monotonic())
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()

    with http_server(Refusing) as url, listed.watch(Camera(url=url, password="wrong")) as run:
        wait_for(lambda: len(tries) >= 2)
        time.sleep(2.5)
        assert "password was refused" in run.summary.streams[0].error
    assert len(tries) == 2
    assert tries[1] - tries[0] >= 2
