"""Starts the real services on loopback, for tests and benchmarks. scripts/install-services installs them."""

import base64
import http.client
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
import xml.etree.ElementTree as xml
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

INSTALLED = Path(__file__).parent.parent / "target/services"
KEY_ID, SECRET_KEY = "made-up-key-id", "made-up-secret-key"


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def ask(method: str, url: str, body: Any = None) -> bytes:
    """A body that is not bytes is sent as JSON."""
    kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, {"Content-Type": kind}, method=method)) as reply:
            return reply.read()
    except urllib.error.HTTPError as error:
        raise OSError(f"{method} {url}: {error.code} {error.read().decode()}") from None


@contextmanager
def running(words: Sequence[object], folder: Path, probe: Callable[[], object], **variables: str) -> Iterator[None]:
    """Runs a server in `folder`, from when `probe` raises no error."""
    log = folder / f"{Path(str(words[0])).name}.log"
    with log.open("w") as output:
        command, environment = [str(word) for word in words], os.environ | variables
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while True:
            try:
                probe()
                break
            except (OSError, http.client.HTTPException, subprocess.CalledProcessError) as error:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{words[0]} did not start:\n{log.read_text()[-2000:]}") from error
                time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


@dataclass
class ObjectStore:
    """One bucket, which answers both as Cloud Storage and as S3."""

    url: str
    bucket = "weather"

    def address(self, key: str) -> str:
        return f"{self.url}/{self.bucket}/{urllib.parse.quote(key)}"

    def put(self, key: str, content: bytes) -> None:
        """SeaweedFS can fail a write while it makes room for a new bucket."""
        for _ in range(20):
            with suppress(OSError):
                ask("PUT", self.address(key), content)
                return
            time.sleep(0.2)
        ask("PUT", self.address(key), content)

    def get(self, key: str) -> bytes:
        return ask("GET", self.address(key))

    def delete(self, key: str) -> None:
        ask("DELETE", self.address(key))

    def put_folder(self, prefix: str, folder: Path) -> None:
        files = [path for path in folder.rglob("*") if path.is_file()]
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda path: self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes()), files))

    def keys(self, prefix: str) -> list[str]:
        keys, query = [], {"list-type": "2", "prefix": prefix}
        while True:
            page = xml.fromstring(ask("GET", f"{self.url}/{self.bucket}?{urllib.parse.urlencode(query)}"))
            keys += [key.text or "" for key in page.findall("{*}Contents/{*}Key")]
            if not (token := page.findtext("{*}NextContinuationToken")):
                return [key for key in keys if not key.endswith("/")]
            query["continuation-token"] = token


@contextmanager
def object_store(folder: Path) -> Iterator[ObjectStore]:
    """SeaweedFS."""
    actions = ["Admin", "Read", "Write", "List"]
    user = {"name": "user", "actions": actions, "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET_KEY}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [{"name": "anonymous", "actions": actions}, user]}))
    names = [f"-{server}.port{kind}" for server in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = free_ports(len(names))
    words = [INSTALLED / "bin/weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    words += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=1024"]
    words += [
        "-volume.max=64",
        "-master.peers=none",
        *(f"{name}={port}" for name, port in zip(names, ports, strict=True)),
    ]
    store = ObjectStore(f"http://127.0.0.1:{ports[0]}")
    with running(words, folder, lambda: ask("PUT", f"{store.url}/{store.bucket}")):
        store.put("ready", b"1")
        yield store


@dataclass
class BigQuery:
    url: str
    grpc: str
    project = "forecasts"

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return json.loads(ask(method, f"{self.url}/bigquery/v2/projects/{self.project}/{path}", body) or "{}")

    def sql(self, query: str) -> list[tuple[Any, ...]]:
        """Timestamps are microseconds since 1970."""
        options = {"useLegacySql": False, "formatOptions": {"useInt64Timestamp": True}, "timeoutMs": 100_000}
        reply = self.call("POST", "queries", {"query": query} | options)
        assert reply["jobComplete"] and not reply.get("pageToken")
        types = {"INTEGER": int, "TIMESTAMP": int, "FLOAT": float}
        kinds = [types.get(field["type"], str) for field in reply.get("schema", {}).get("fields", [])]
        cells = (zip(kinds, row["f"], strict=True) for row in reply.get("rows", []))
        return [tuple(cell["v"] and kind(cell["v"]) for kind, cell in row) for row in cells]


@contextmanager
def bigquery(folder: Path, store: ObjectStore) -> Iterator[BigQuery]:
    """local-bigquery, which loads from the object store."""
    port, grpc = free_ports(2)
    words = [INSTALLED / "bin/local-bigquery", "--port", port, "--grpc-port", grpc, "--data-dir", folder]
    emulator = BigQuery(f"http://127.0.0.1:{port}", f"127.0.0.1:{grpc}")
    variables = {"BIGQUERY_HOST": "127.0.0.1", "STORAGE_EMULATOR_HOST": store.url, "HOME": str(INSTALLED)}
    with running(words, folder, lambda: emulator.call("GET", "datasets"), **variables):
        yield emulator


@dataclass
class PubSub:
    host: str
    project = "projects/forecasts"

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return json.loads(ask(method, f"http://{self.host}/v1/{path}", body) or "{}")

    def new_topic(self, name: str) -> str:
        return self.call("PUT", f"{self.project}/topics/{name}", {})["name"]

    def publish(self, topic: str, *messages: dict[str, Any]) -> None:
        self.call("POST", f"{topic}:publish", {"messages": messages})


def notification(key: str, kind: str = "OBJECT_FINALIZE", bucket: str = ObjectStore.bucket) -> dict[str, Any]:
    """As Cloud Storage sends it."""
    payload = json.dumps({"kind": "storage#object", "bucket": bucket, "name": key}).encode()
    attributes = {"eventType": kind, "bucketId": bucket, "objectId": key}
    return {"attributes": attributes, "data": base64.b64encode(payload).decode()}


def pubsub_program() -> Path | None:
    """Google's emulator, which `gcloud components install pubsub-emulator` adds to the Cloud SDK."""
    sdk = Path(shutil.which("gcloud") or "/nowhere/bin/gcloud").resolve().parent.parent
    program = sdk / "platform/pubsub-emulator/bin/cloud-pubsub-emulator"
    return program if program.exists() and shutil.which("java") else None


@contextmanager
def pubsub(folder: Path) -> Iterator[PubSub]:
    (port,) = free_ports(1)
    emulator, words = PubSub(f"127.0.0.1:{port}"), [pubsub_program(), "--host=127.0.0.1", f"--port={port}"]
    with running(words, folder, lambda: emulator.call("GET", f"{emulator.project}/topics")):
        yield emulator


SLURM_SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MaxArraySize={array_size}
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=16000
PartitionName=debug Nodes=ALL Default=YES State=UP
PartitionName=other Nodes=ALL State=UP
"""


@contextmanager
def slurm(folder: Path, array_size: int) -> Iterator[Path]:
    """A cluster of one node, which takes root. Gives the value for SLURM_CONF."""
    settings, host = folder / "slurm.conf", socket.gethostname().split(".")[0]
    settings.write_text(SLURM_SETTINGS.format(host=host, ports=free_ports(2), folder=folder, array_size=array_size))
    (folder / "spool").mkdir()
    subprocess.run(["mungekey", "--create", "--keyfile", folder / "key-file"], check=True)
    files = [f"--{name}={folder}/{name}" for name in ("key-file", "socket", "pid-file", "seed-file")]

    def node_is_idle() -> None:
        subprocess.run("sinfo -h -o %T | grep -qx idle", shell=True, check=True, env=os.environ | named)

    named = {"SLURM_CONF": str(settings)}
    with (
        running(["munged", "--foreground", "--force", *files], folder, (folder / "socket").stat),
        running(["slurmctld", "-D"], folder, (folder / "controller.pid").stat, **named),
        running(["slurmd", "-D"], folder, node_is_idle, **named),
    ):
        yield settings
