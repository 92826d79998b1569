"""A real PostgreSQL and real Ray nodes, on loopback. Run as a module, it is the nodes' keeper."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from tests.servers import refusing_port, wait_for

RAY_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which keeps Ray on loopback on any system
    "RAY_USAGE_STATS_ENABLED": "0",
    "CUDA_VISIBLE_DEVICES": "-1",  # the same behavior on a machine that has a GPU
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": uuid.uuid4().hex,
}


class Postgres:
    PASSWORD = "hunter2"

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp())
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        (self._folder / "password").write_text(self.PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with refusing_port() as self.port:
            login = "-U", "sightlist", "--pwfile", "password", "-A", "scram-sha-256"
            assert self._run("initdb", "-N", "-E", "UTF8", "--no-locale", *login).wait() == 0
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        self._process = self._run(
            "postgres", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"
        )
        wait_for(lambda: self._execute("SELECT 1", doubtful=True))

    def stop(self):
        """As in a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def new_database(self):
        self._execute(f"CREATE DATABASE {(name := f'd{uuid.uuid4().hex}')}")
        return self.url(name)

    def url(self, name):
        return f"postgresql://sightlist:{self.PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [shutil.which(program), "-D", "data", *arguments]
        return subprocess.Popen(command, cwd=self._folder, user=self._user, **quiet)

    def _execute(self, statement, doubtful=False):
        import psycopg

        try:
            with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
                return connection.execute(statement)
        except psycopg.OperationalError:
            if not doubtful:
                raise


class RayNodes:
    """A head without CPUs, and nodes that come and go. A driver needs `RAY_SETTINGS`."""

    def __init__(self, auth_mode="token"):
        self._auth_mode = auth_mode

    def __enter__(self):
        self._home = Path(tempfile.mkdtemp())
        # Without this file Ray's head asks the clouds' metadata addresses, even with reports off.
        (self._home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        own = {"HOME": str(self._home), "RAY_TMPDIR": str(self._home)}
        self._keeper = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[1],
            env=os.environ | RAY_SETTINGS | own | {"RAY_AUTH_MODE": self._auth_mode},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.address = self._ask("address")
        return self

    def __exit__(self, *_):
        self._keeper.communicate()
        shutil.rmtree(self._home, ignore_errors=True)

    def add(self, cpus=1, gpus=0):
        """Gives the start of its id, as a stream's `node` shows it."""
        return self._ask(f"add {cpus} {gpus}")

    def kill(self, node):
        self._ask(f"kill {node}")

    def signal(self, node, number):
        """To all the node's processes. SIGSTOP is like a pulled cable."""
        self._ask(f"signal {node} {number}")

    def _ask(self, order):
        print(order, file=self._keeper.stdin, flush=True)
        answer = next(line for line in self._keeper.stdout if line.startswith("= "))
        return answer[2:].strip()


def _keep_nodes():
    import psutil  # Ray brings its own
    from ray.cluster_utils import Cluster

    def send(node, number):
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        for process in (*raylet.children(recursive=True), raylet):
            process.send_signal(number)

    cluster, nodes = Cluster(enable_token_auth=os.environ["RAY_AUTH_MODE"] == "token"), {}
    try:
        cluster.add_node(num_cpus=0, include_dashboard=False)
        for line in sys.stdin:
            order, *words = line.split()
            answer = cluster.address
            if order == "add":
                node = cluster.add_node(num_cpus=int(words[0]), num_gpus=int(words[1]))
                nodes[answer := node.node_id[:6]] = node
            elif order == "signal":
                send(nodes[words[0]], int(words[1]))
            elif order == "kill":
                send(node := nodes.pop(words[0]), signal.SIGKILL)
                cluster.remove_node(node, allow_graceful=False)
            print("=", answer, flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    import ray  # noqa: F401

    _keep_nodes()
