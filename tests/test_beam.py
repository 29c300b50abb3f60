"""Loads on Beam's own runners, and a submission to a mock of Dataflow."""

import base64
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import google_crc32c
import pytest
import services
from cloud import assert_same_rows
from clusters import job_of, killing_program
from gribs import T2M, U10, message
from harness import BINARY, FAILED, REJECTED, WRONG_USAGE, Load, command, load, missing, run
from proxy import Proxy, Reply
from streams import wait_until

PROCESSES = ["--runner", "FnApiRunner", "--direct_running_mode=multi_processing", "--direct_num_workers", 2]


@pytest.fixture(autouse=True)
def beam(monkeypatch):
    if not (services.INSTALLED / "installed-by").exists():
        missing("Beam is not installed; scripts/install-services does that")
    monkeypatch.setenv("PATH", f"{services.INSTALLED}/beam/bin:{os.environ['PATH']}")
    monkeypatch.setenv("NO_GCE_CHECK", "true")


@pytest.mark.parametrize(("kind", "shards"), [("stations", 1), ("grids", 100), ("ensemble", 100)])
def test_the_tables_equal_those_of_one_process(kind, shards, tmp_path, out):
    job = job_of(kind, tmp_path / "it's here")
    assert "003." in run(job.words(out, *PROCESSES, "--num_shards", shards), REJECTED).stderr
    job.assert_done(out)


def test_the_command_of_the_wheel_runs_the_shards(tmp_path, out):
    job = job_of("grids", tmp_path)
    words = job.words(out, *PROCESSES, "--num_shards", 3, "--python", services.INSTALLED / "beam/bin/python3")
    run([Path(sys.executable).with_name("weather-mv"), *words[1:]], REJECTED)
    job.assert_done(out)


def test_a_beam_that_cannot_stage_the_program_is_refused(tmp_path, out):
    (package := tmp_path / "old/apache_beam-2.60.0.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: apache-beam\nVersion: 2.60.0\n")
    words = job_of("grids", tmp_path, files=1).words(out, *PROCESSES)
    assert "2.65 or later" in run(words, FAILED, env=os.environ | {"PYTHONPATH": str(package.parent)}).stderr


def test_a_killed_shard_and_then_the_same_command(tmp_path, out):
    job = job_of("grids", tmp_path, files=2)
    run(job.words(out))
    earlier, options = job.tables(out), ["--num_shards", 7, "--worker_binary", killing_program(tmp_path, 4)]
    words = job.add(range(3, 15)).words(out, *PROCESSES, *options)
    assert "repeat this command" in run(words, FAILED).stderr and job.tables(out) == earlier
    (tmp_path / "kill").unlink()
    run(words, REJECTED)
    job.assert_done(out)


def test_what_is_lacking_is_told_before_any_work(tmp_path, out):
    job = job_of("grids", tmp_path, files=1)
    assert (
        "pip install 'apache-beam[gcp]'" in run(job.words(out, *PROCESSES, "--python", sys.executable), FAILED).stderr
    )
    assert "not in a bucket" in run(job.words(out, "--runner", "DataflowRunner"), WRONG_USAGE).stderr
    assert "--max_num_workers" in run(job.words(out, "--max_num_workers", 3), WRONG_USAGE).stderr
    assert not out.exists()


def test_a_stream(topic, bucket, pubsub, tmp_path, out, monkeypatch):
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", pubsub.host)
    options = ["--topic", topic.name, "--window_size", 1 / 60, "--runner", "BundleBasedDirectRunner", "--num_shards", 2]
    process = subprocess.Popen(command(bucket.uri("in/*.grib"), out, *options), start_new_session=True)
    try:
        wait_until(lambda: pubsub.call("GET", f"{topic.name}/subscriptions"))
        for wave in (0, 6):
            for number in range(wave + 6):
                if number >= wave:
                    bucket.put(f"in/{number}.grib", message(T2M, number) + message(U10))
                topic.publish(*[topic.event(f"in/{number}.grib")] * 2)
            files = "SELECT count(DISTINCT data_uri) FROM w"
            wait_until(lambda wave=wave, files=files: (it := Load(out, "", "")).parts and it.one(files) == wave + 6)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
    assert_same_rows(Load(out, "", ""), load(bucket.uri("in/*.grib"), tmp_path / "batch"))


class Dataflow:
    """Answers for Dataflow and for the JSON API of Cloud Storage, through which Beam stages files."""

    def __init__(self):
        self.staged, self.jobs = {}, []

    def __call__(self, request):
        if request.path.endswith("/jobs") and request.method == "POST":
            self.jobs.append((request.path, json.loads(request.body)))
            return Reply.of_json({"id": "job-1", "projectId": "forecasts", "location": "europe-west2"})
        if request.query.get("uploadType") == "resumable":
            name = json.loads(request.body)["name"]
            self.staged[name] = b""
            return Reply(200, headers={"location": f"http://{request.headers['host']}/resumable/{name}"})
        if request.path.startswith("/resumable/"):
            name = request.path.removeprefix("/resumable/")
            self.staged[name] += request.body
            if request.headers["content-range"].endswith("*"):
                return Reply(308, headers={"range": f"bytes=0-{len(self.staged[name]) - 1}"})
            checksum = base64.b64encode(google_crc32c.value(self.staged[name]).to_bytes(4)).decode()
            return Reply.of_json({"name": name, "crc32c": checksum})
        if request.path.startswith("/storage/v1/b/"):
            return (
                Reply.of_error(404, "none", "notFound") if "/o/" in request.path else Reply.of_json({"name": "weather"})
            )


def test_a_submission_to_dataflow_stages_a_program_that_runs(bucket, tmp_path):
    job = job_of("grids", tmp_path)
    source, bucket.proxy.meddle = bucket.put_folder("in", job.source), (dataflow := Dataflow())
    options = ["--runner", "DataflowRunner", "--project", "forecasts", "--region", "europe-west2", "--job_name", "era5"]
    options += ["--temp_location", bucket.uri("tmp"), "--num_shards", 3, "--max_num_workers", 9, "--no_auth"]
    with Proxy(meddle=dataflow) as service:
        endpoint = f"--dataflow_endpoint=http://localhost:{service.server_port}"
        load(f"{source}/", bucket.uri("out"), *options, endpoint, "--no_wait_until_finish")
    ((path, posted),) = dataflow.jobs
    assert path == "/v1b3/projects/forecasts/locations/europe-west2/jobs" and posted["name"] == "era5"
    (pool,) = posted["environment"]["workerPools"]
    assert pool["autoscalingSettings"]["maxNumWorkers"] == 9
    assert any(name.endswith("/pipeline.pb") for name in dataflow.staged)

    (staged := tmp_path / "worker/staged").mkdir(parents=True)
    for package in pool["packages"]:
        key = package["location"].split("/weather/", 1)[1]
        (staged / package["name"]).write_bytes(dataflow.staged[key])
    assert (staged / "weather-mv").read_bytes() == Path(BINARY).read_bytes()
    worker = os.environ | {"SEMI_PERSISTENT_DIRECTORY": str(staged.parent)}
    load(f"{source}/", bucket.uri("out"), "--runner", "FnApiRunner", "--num_shards", 3, expect=REJECTED, env=worker)
    assert_same_rows(bucket.download("out"), load(job.source, tmp_path / "direct", expect=REJECTED))
