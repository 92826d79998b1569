"""Real servers for tests, on loopback."""

import base64
import getpass
import hashlib
import json
import socket
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import yaml

PATIENCE = 90
"""Seconds to wait for what must happen. Only a test that fails spends them."""


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def picture_of(client, stream, **options):
    """The server's answer, once it has waited long enough for the camera's next frame."""

    def ask():
        answer = client.get("/api/v1/cameras/picture", params={"stream": stream, **options})
        return answer.status_code != 204 and answer

    return wait_for(ask)


@contextmanager
def refusing_port():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def http_server(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def listening(process, port):
    assert process.poll() is None, f"{process.args[0]} ended"
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True


def _hashed(password):
    """MediaMTX allows only some characters in a password that is not."""
    return "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()


class MediaMtx:
    """RTSP over TCP only. Anyone may publish; reading `private*` takes the login."""

    USER, PASSWORD = "viewer", "p@ss#w0rd!(x)+$"

    def __init__(self, folder, logins=()):
        with refusing_port() as port:
            self.port = port
        anyone = [{"action": "publish"}, {"action": "read", "path": "~^cam"}]
        settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics"), False) | {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": anyone},
                {"user": self.USER, "pass": self.PASSWORD, "permissions": [{"action": "read"}]},
                *(
                    {"user": user, "pass": _hashed(password), "permissions": [{"action": "read"}]}
                    for user, password in dict(logins).items()
                ),
            ],
            "paths": {"all_others": None},
        }
        self._config = folder / "mediamtx.yml"
        self._config.write_text(yaml.safe_dump(settings))

    def __enter__(self):
        self._process = subprocess.Popen(["mediamtx", self._config], cwd=self._config.parent)
        wait_for(lambda: listening(self._process, self.port))
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    def url(self, path):
        return f"rtsp://127.0.0.1:{self.port}/{path}"

    @contextmanager
    def camera(self, path, clip):
        """Publish a clip over and over, at its own speed."""
        stop, ready = threading.Event(), threading.Event()
        thread = threading.Thread(target=self._publish, args=(path, clip, ready, stop))
        thread.start()
        try:
            assert ready.wait(PATIENCE)
            yield self.url(path)
        finally:
            stop.set()
            thread.join()

    def _publish(self, path, clip, ready, stop):
        options = {"rtsp_transport": "tcp", "strict": "experimental"}  # for AV1
        with av.open(self.url(path), "w", format="rtsp", options=options) as output:
            stream, start, shift = None, time.monotonic(), 0
            while not stop.is_set():
                with av.open(clip) as source:
                    video = source.streams.video[0]
                    stream = stream or output.add_stream_from_template(video, opaque=True)
                    packets = [p for p in source.demux(video) if p.dts is not None]
                    shift -= packets[0].dts
                    for packet in packets:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        end = packet.dts + packet.duration
                        if stop.wait(
                            start + float(packet.dts * video.time_base) - time.monotonic()
                        ):
                            return
                        packet.stream = stream
                        output.mux(packet)
                        ready.set()
                shift = end


class Hook:
    """A webhook's receiver, which can be stopped and started on its port."""

    SECRET = "0123456789abcdef"

    def __init__(self):
        self.requests, self.answer = [], lambda event: 200
        self.response_headers = {}
        self._holder = socket.socket()
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._holder.bind(("127.0.0.1", 0))
        self.port = self._holder.getsockname()[1]
        self.url, self._server = f"http://127.0.0.1:{self.port}/hunter2", None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self._holder.close()

    def events(self, kind="hit"):
        return [event for event, *_ in self.requests if event["type"] == kind]

    def start(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                status = hook.answer(event := json.loads(body))
                if status == 200:
                    hook.requests.append((event, self.headers, body, time.time()))
                self.send_response(status)
                for name, value in hook.response_headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler, False)
        self._server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._server.server_bind()
        self._server.server_activate()
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None


class Mosquitto:
    """It keeps sessions and retained messages when it is stopped and started."""

    def __init__(self, folder, *settings):
        with refusing_port() as port:
            self.port, self.url = port, f"mqtt://127.0.0.1:{port}"
        self._config = folder / "mosquitto.conf"
        lines = f"listener {port} 127.0.0.1", f"user {getpass.getuser()}", "log_dest none"
        kept = "persistence true", f"persistence_location {folder}/", "allow_anonymous true"
        self._config.write_text("\n".join([*lines, *kept, *settings, ""]))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._process = subprocess.Popen(
            ["mosquitto", "-c", self._config], stderr=subprocess.DEVNULL
        )
        wait_for(lambda: listening(self._process, self.port))
        return self

    def stop(self):
        self._process.terminate()
        self._process.wait()

    @contextmanager
    def subscriber(self, ca_file=None):
        """Every message as it comes, with the time. The broker queues those that it misses."""
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        messages, subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2, uuid.uuid4().hex, clean_session=False)
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, m: messages.append((m.topic, m.payload, time.time()))
        client.reconnect_delay_set(1, 1)
        if ca_file:
            client.tls_set(str(ca_file))
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            assert subscribed.wait(PATIENCE)
            yield messages, client
        finally:
            client.disconnect()
            client.loop_stop()

    def retained(self):
        with self.subscriber() as (messages, client):
            client.publish("end", "", qos=1)
            wait_for(lambda: "end" in [topic for topic, *_ in messages])
        live = ("end", "events", "hit")
        return {t: m.decode() for t, m, _ in messages if m and not t.endswith(live)}
