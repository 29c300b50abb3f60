"""The proxies add the limits and the habits of the real services that their emulators lack."""

import gzip
import json
import os
import select
import socket
import socketserver
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cloud import assert_same_rows
from gribs import T2M, grid, message
from harness import BINARY, FAILED, REJECTED, ROOT, command, load, run
from netcdfs import cube, save
from proxy import Reply
from streams import Stream
from test_bigquery import data_jobs
from test_stream import stream

SAMPLE = ROOT / "samples/2020-01-01.grib"
COUNT = "SELECT count(*) FROM {w}"


def slow_for_large_bodies(request):
    """The client cannot tell this from a link that takes so long."""
    if len(request.body) > 100_000:
        time.sleep(3)


@pytest.mark.parametrize("output", ["bucket", "table"])
def test_an_upload_may_take_longer_than_a_reply_may_stall(output, request, tmp_path, monkeypatch):
    values = np.random.default_rng(1).random(100_000)
    (tmp_path / "a").write_bytes(message(T2M | {"grid": grid(400, 250, step=(-0.1, 0.1)), "values": values}))
    target = request.getfixturevalue(output)
    target.proxy.meddle = slow_for_large_bodies
    monkeypatch.setenv("WEATHER_MV_TIMEOUT_SECONDS", "2")
    monkeypatch.setenv("WEATHER_MV_RETRY_SECONDS", "30")
    load(tmp_path, target.uri("out") if output == "bucket" else target, "--geometry", "none")
    uploads = [it.target for it in target.proxy.log if len(it.body) > 100_000]
    assert uploads and len(uploads) == len(set(uploads))


def test_an_object_that_cloud_storage_would_unpack(bucket, out):
    def transcode(request):
        if request.path.endswith("a.grib") and "gzip" not in request.headers.get("accept-encoding", ""):
            return Reply(200, SAMPLE.read_bytes(), {"x-goog-stored-content-length": "1"})
        request.headers.pop("accept-encoding", None)

    bucket.proxy.meddle = transcode
    assert_same_rows(load(bucket.put("a.grib", gzip.compress(SAMPLE.read_bytes())), out / "a"), load(SAMPLE, out / "b"))


@pytest.mark.parametrize("key", ["in/x//b.grib", "in/x/../b.grib"])
def test_one_key_that_cannot_be_fetched_does_not_fail_a_listing(key, bucket, out):
    """SeaweedFS would store the key under a tidier name, so the proxy puts it into the listings."""

    key = f"{bucket.prefix}/{key}"
    details = "<Size>9</Size><LastModified>2020-01-01T00:00:00Z</LastModified>"

    def add_key(request):
        prefix = request.query.get("prefix")
        if prefix is None or not key.startswith(prefix):
            return None
        name, slash, _ = key.removeprefix(prefix).partition("/")
        entry = f"<CommonPrefixes><Prefix>{prefix}{name}/</Prefix></CommonPrefixes>"
        if not slash:
            entry = f"<Contents><Key>{key}</Key>{details}</Contents>"
        body = (
            bucket.proxy.forward(request).body if prefix.endswith("in/") else b"<ListBucketResult></ListBucketResult>"
        )
        return Reply(200, body.replace(b"</ListBucketResult>", f"{entry}</ListBucketResult>".encode()))

    bucket.put("in/a.grib", SAMPLE)
    bucket.proxy.meddle = add_key
    loaded = load(bucket.uri("in/"), out, expect=REJECTED)
    assert f"{key}: its key has" in loaded.stderr and loaded.parts


def test_requester_pays_also_in_the_shards_of_a_plan(bucket, tmp_path, out):
    bucket.put("a.grib", SAMPLE)
    bucket.proxy.meddle = lambda it: None if it.headers.get("x-goog-user-project") == "mine" else Reply(400)
    load(bucket.uri("*"), out, expect=FAILED)
    assert "--requester_pays=PROJECT" in load(bucket.uri("*"), out, "--requester_pays", expect=FAILED).stderr
    flags = ["-i", bucket.uri("*"), "-o", out, "--num_shards", "1", "--requester_pays=mine"]
    plan = json.loads(run([BINARY, "plan", *flags, "--json"]).stdout)["plan"]
    run([BINARY, "shard", plan, "--shard_index", "0"])
    assert json.loads(run([BINARY, "merge", plan, "--json"]).stdout)["files_loaded"] == 1


def test_s3_gets_the_payer_or_no_credentials(bucket, out, monkeypatch):
    bucket.put("a.grib", SAMPLE)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "expired")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "expired")
    load(bucket.uri("*", "s3"), out, "--requester_pays", expect=FAILED)
    assert {request.headers["x-amz-request-payer"] for request in bucket.proxy.log} == {"requester"}
    assert load(bucket.uri("*", "s3"), out, "--anonymous").parts
    assert "t2m" in run([BINARY, "inspect", bucket.uri("*", "s3"), "--anonymous"]).stdout


def test_an_idle_subscription_is_no_outage(topic, out, monkeypatch):
    answer_at_once = topic.proxy.meddle

    def hold(request):
        if request.path.endswith(":pull") and b"returnImmediately" not in request.body:
            time.sleep(3)
            return Reply.of_json({})
        return answer_at_once(request)

    topic.proxy.meddle = hold
    monkeypatch.setenv("WEATHER_MV_TIMEOUT_SECONDS", "2")
    monkeypatch.setenv("WEATHER_MV_RETRY_SECONDS", "0")
    with stream(topic, out) as running:
        topic.upload("in/a.grib", message(T2M))
        running.wait_for(files=1)
    assert not running.events("retrying")


@pytest.mark.parametrize("way", ["topic", "watch"])
def test_one_denied_object_is_set_aside(way, topic, bucket, out):
    bucket.proxy.meddle = lambda request: Reply(403) if request.path.endswith("secret.grib") else None
    with stream(topic, out) if way == "topic" else Stream(bucket.uri("in/"), out, "--watch") as running:
        topic.upload("in/secret.grib", message(T2M, 1))
        topic.upload("in/a.grib", message(T2M, 2))
        running.wait_for(files=1, rejected=1)
        assert "denied" in running.events("rejected")[0]["cause"]

        # When all is denied, the credentials are at fault, and nothing may be given up.
        bucket.proxy.meddle = lambda request: Reply(403)
        topic.upload("in/b.grib", message(T2M, 3))
        running.wait(lambda: running.events("retrying"))
        bucket.proxy.meddle = lambda request: None
        running.wait_for(files=2)
    assert running.total("rejected") == 1


def test_a_stream_sends_old_and_future_times_by_load_job(table, tmp_path):
    now = pd.Timestamp.now().normalize()
    (inputs := tmp_path / "in").mkdir()
    with Stream(inputs, table, "--watch") as running:
        for count, (years, jobs) in enumerate([(0, 0), (-30, 1), (30, 2)], 1):
            save(cube([1], [2], [now + pd.DateOffset(years=years)]), tmp_path / "a").rename(inputs / f"{count}.nc")
            running.wait_for(files=count)
            assert len(data_jobs(table)) == jobs
    assert table.one(COUNT) == 3


def test_the_ledger_never_expires_and_its_loss_is_noticed(table, tmp_path):
    ledger = f"_weather_mv_{table.id}"

    def inherit_expiry(request):
        if request.method == "GET" and request.path.endswith(ledger):
            reply = table.proxy.forward(request)
            return replace(reply, body=json.dumps(json.loads(reply.body) | {"expirationTime": "9"}).encode())

    table.proxy.meddle = inherit_expiry
    source = save(cube([1], [2]), tmp_path / "a.nc")
    load(source, table)
    changes = [json.loads(it.body) for it in table.proxy.log if it.method == "PATCH" and it.path.endswith(ledger)]
    assert changes == [{"expirationTime": None}]

    rows = table.one(COUNT)
    table.emulator.call("DELETE", f"datasets/{table.dataset}/tables/{ledger}")
    assert f"{ledger}, is gone" in load(source, table, expect=FAILED).stderr and table.one(COUNT) == rows


def test_a_run_on_another_machine_waits_for_an_upload(table, tmp_path):
    began = threading.Event()

    def delay_first_upload(request):
        if request.method == "PUT" and request.body.startswith(b"PAR1") and not began.is_set():
            began.set()
            time.sleep(12)

    table.proxy.meddle = delay_first_upload
    first, second = (save(cube([1], [2], pd.to_datetime([day])), tmp_path / f"{day}.nc") for day in ("2020", "2021"))
    with subprocess.Popen(command(first, table)) as backfill:
        assert began.wait(90)
        # The other machine cannot see the staged parts, which the upload has open.
        temporary = tmp_path.with_name(f"{tmp_path.name}-moved")
        os.rename(os.environ["TMPDIR"], temporary)
        os.mkdir(os.environ["TMPDIR"])
        load(second, table, env=os.environ | {"WEATHER_MV_RETRY_SECONDS": "24"})
    assert backfill.returncode == 0 and table.one(COUNT) == 2


def test_the_job_of_another_account_names_the_role(table, tmp_path):
    table.proxy.meddle = lambda it: Reply.of_error(403, "no") if it.method == "GET" and "/jobs/" in it.path else None
    assert "resourceViewer" in load(save(cube(), tmp_path / "a.nc"), table, expect=FAILED).stderr


def test_grpc_goes_through_the_proxy(table, tmp_path, monkeypatch):
    host, port = table.emulator.grpc.removeprefix("http://").split(":")
    asked = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            asked.append(self.request.recv(4096).split()[:2])
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection((host, int(port))) as server:
                other = {self.request: server, server: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    save(cube([1], [2], [pd.Timestamp.now().normalize()]), tmp_path / "a.nc")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        variables = {"BIGQUERY_EMULATOR_GRPC_HOST": "localhost:1", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        variables |= dict.fromkeys(["HTTP_PROXY", "http_proxy"], f"http://127.0.0.1:{proxy.server_address[1]}")
        with Stream(tmp_path, table, "--watch", env=os.environ | variables) as running:
            running.wait_for(files=1)
        proxy.shutdown()
    assert asked[0] == [b"CONNECT", b"localhost:1"] and table.one(COUNT) == 1


def test_the_script_that_tries_a_cloud(table, bucket):
    dataset = f"{table.emulator.project}.{table.dataset}"
    done = run([sys.executable, ROOT / "scripts/try_cloud.py", dataset, bucket.store.bucket, "--program", BINARY])
    assert done.stdout.count("ok: ") == 5 and not bucket.store.keys("weather_mv_trial_")
    assert "weather_mv_trial_" not in json.dumps(table.emulator.call("GET", f"datasets/{table.dataset}/tables"))
