"""Starts the processes for `cluster/local`, joins them up, runs its command and ends them."""

import argparse
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pymongo import MongoClient

HOST = "127.0.0.1"
ELECTION_MILLIS = 5000
"""Above the four seconds for which ebbdb trusts a primary, and half of MongoDB's default."""
PATIENCE_SECONDS = 120


def client(port: int) -> MongoClient[dict[str, Any]]:
    return MongoClient(HOST, port, directConnection=True, serverSelectionTimeoutMS=PATIENCE_SECONDS * 1000)


class Cluster:
    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ebbdb-mongodb-")))

    def spawn(self, name: str, *command: str) -> int:
        with socket.create_server((HOST, 0)) as probe:
            port: int = probe.getsockname()[1]
        files = [f"--logpath={self.folder / name}.log", f"--pidfilepath={self.folder / name}.pid"]
        network = [f"--bind_ip={HOST}", f"--port={port}", "--nounixsocket"]
        # The fail points that the tests use.
        testing = ["--setParameter=enableTestCommands=1"]
        process = subprocess.Popen([*command, *files, *network, *testing], stdout=subprocess.DEVNULL)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return port

    def spawn_members(self, name: str, role: str, count: int) -> list[int]:
        ports = []
        for member in (f"{name}-{number}" for number in range(count)):
            (self.folder / member).mkdir()
            storage = [f"--dbpath={self.folder / member}", "--wiredTigerCacheSizeGB=0.5"]
            # With no secondaries to sync for it, a read at a new time waits for this, 100 ms by default.
            storage += ["--journalCommitInterval=2"] if count == 1 else []
            ports.append(self.spawn(member, "mongod", role, f"--replSet={name}", *storage))
        return ports

    def start(self, members: int) -> str:
        sets = {"config": self.spawn_members("config", "--configsvr", 1)}
        sets |= {name: self.spawn_members(name, "--shardsvr", members) for name in ("shard1", "shard2")}
        for name, ports in sets.items():
            listed = [{"_id": number, "host": f"{HOST}:{port}"} for number, port in enumerate(ports)]
            config = {"_id": name, "members": listed, "settings": {"electionTimeoutMillis": ELECTION_MILLIS}}
            for port in ports:
                client(port).admin.command("ping")
            client(ports[0]).admin.command("replSetInitiate", config)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not all("primary" in client(ports[0]).admin.command("hello") for ports in sets.values()):
            if time.monotonic() > deadline:
                sys.exit("no primary was elected")
            time.sleep(0.1)

        seeds = {name: f"{name}/{HOST}:{ports[0]}" for name, ports in sets.items()}
        router = self.spawn("mongos", "mongos", f"--configdb={seeds.pop('config')}")
        for seed in seeds.values():
            client(router).admin.command("addShard", seed)
        return f"mongodb://{HOST}:{router}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="cluster/local")
    parser.add_argument("--members", type=int, default=1, choices=[1, 3], help="of each shard")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("name a command to run")
    # So that the processes are ended on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        cluster = Cluster(stack)
        found = {"MONGODB_URL": cluster.start(arguments.members), "MONGODB_FOLDER": str(cluster.folder)}
        try:
            return subprocess.call(arguments.command, env=os.environ | found)
        except KeyboardInterrupt:
            return 130


if __name__ == "__main__":
    sys.exit(main())
