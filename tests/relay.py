"""A TCP relay before an RTSP server, which goes wrong on request."""

import random
import socket
import threading
from contextlib import suppress


class Relay:
    """`tamper` takes each RTP packet on its way to the client, and gives another or None."""

    def __init__(self, target):
        self.tamper, self._target, self._stalled = None, target, False
        self._links, self._listener = [], None
        self._holder = self._bound(0)  # keeps the port ours while nothing listens
        self.port = self._holder.getsockname()[1]

    def __enter__(self):
        self.heal()
        return self

    def __exit__(self, *_):
        self.refuse()
        self._holder.close()

    def heal(self):
        """New connections work. Those that were stalled stay so, as after a power cut."""
        self.tamper, self._stalled = None, False
        if not self._listener:
            self._listener = self._bound(self.port)
            self._listener.listen()
            _spawn(self._accept, self._listener)

    def cut(self):
        for link in list(self._links):
            link.close()

    def refuse(self):
        if listener := self._listener:
            self._listener = None
            _hang_up(listener)
        self.cut()

    def stall(self):
        """Nothing passes any more, and nothing is closed."""
        self._stalled = True
        for link in list(self._links):
            link.stalled = True

    def _bound(self, port):
        bound = socket.socket()
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind(("127.0.0.1", port))
        return bound

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self._target))
                except OSError:
                    client.close()
                    continue
                self._links.append(link := _Link(client, server, self._stalled))
                _spawn(self._up, link)
                _spawn(self._down, link)

    def _up(self, link):
        with suppress(OSError):
            while data := link.client.recv(65536):
                if not link.stalled:
                    link.server.sendall(data)
        link.close()
        self._links.remove(link)

    def _down(self, link):
        with suppress(OSError), link.server.makefile("rb") as server:
            while first := server.read(1):
                data = self._media(server) if first == b"$" else _reply(first, server)
                if not link.stalled:
                    link.client.sendall(data)
        if not link.stalled:
            link.close()

    def _media(self, server):
        head = server.read(3)
        packet, tamper = server.read(int.from_bytes(head[1:], "big")), self.tamper
        if tamper and head[:1] == b"\0":
            packet = tamper(packet)
        return b"$" + head[:1] + len(packet).to_bytes(2, "big") + packet if packet else b""


class _Link:
    def __init__(self, client, server, stalled):
        self.client, self.server, self.stalled = client, server, stalled
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        _hang_up(self.client)
        _hang_up(self.server)


def _reply(first, server):
    data, length = first, 0
    while (line := server.readline()).strip():
        data += line
        if line.lower().startswith(b"content-length:"):
            length = int(line.partition(b":")[2])
    return data + line + server.read(length)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()


def _spawn(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def losing(share):
    draw = random.Random(0).random
    return lambda packet: None if draw() < share else packet


def truncating(packet):
    return packet[: max(len(packet) // 2, 16)]


def restamping(change):
    """`change` takes and gives RTP's timestamp, which counts 90,000 a second."""

    def tamper(packet):
        stamp = change(int.from_bytes(packet[4:8], "big")) % 2**32
        return packet[:4] + stamp.to_bytes(4, "big") + packet[8:]

    return tamper
