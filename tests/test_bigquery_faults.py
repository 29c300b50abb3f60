"""Whatever fails, a rerun leaves each file in BigQuery exactly once, and nothing staged."""

import itertools
import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from cloud import fail_at, flaky, kill_at
from harness import FAILED, command, load
from netcdfs import cube, save
from proxy import NO_ANSWER, Reply
from test_bigquery import data_jobs

FIGURES = "SELECT count(*), count(DISTINCT time), count(DISTINCT data_uri) FROM {w}"
WHOLE = (12, 6, 3)
# The three files then have too many partitions for one job.
BY_HOUR = ["--partition_by", "hour"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for year in (2001, 2002, 2003):
        save(cube([1], [2, 3], pd.to_datetime([f"{year}-01-01", f"{year}-03-01"])), folder / f"{year}.nc")
    return folder


@pytest.fixture(params=["staged", "uploaded"])
def options(request, bucket):
    return BY_HOUR + ["--temp_location", bucket.uri("tmp")] * (request.param == "staged")


def leftovers(bucket):
    local = (path for path in Path(os.environ["TMPDIR"]).rglob("*") if path.is_file() and path.name != "_lock")
    return [*bucket.keys("tmp"), *local]


def test_passing_failures(inputs, options, bucket, table):
    used = flaky(table.proxy), flaky(bucket.proxy)
    load(bucket.put_folder("in", inputs), table, *options)
    assert table.one(FIGURES) == WHOLE and len(used[0]) == 6 and not leftovers(bucket)


def test_every_reply_to_a_new_job_is_lost(inputs, options, bucket, table):
    seen = set()

    def lose(request):
        if request.method in ("POST", "PUT") and request.path.endswith("/jobs") and request.body not in seen:
            seen.add(request.body)
            table.proxy.forward(request)
            return NO_ANSWER

    table.proxy.meddle = lose
    load(inputs, table, *options)
    assert table.one(FIGURES) == WHOLE and any(request.reply.status == 409 for request in table.proxy.log)


def fail_jobs(table, reason, is_chosen):
    """The chosen jobs really run, but load into a table that does not exist, and then give this reason."""

    def meddle(request):
        if request.method == "POST" and b"jobReference" in request.body:
            job = json.loads(request.body)
            if "load" in job["configuration"] and is_chosen(job["jobReference"]["jobId"]):
                job["configuration"]["load"]["destinationTable"]["tableId"] = "absent"
                request.body = json.dumps(job).encode()
                del request.headers["content-length"]
        reply = table.proxy.forward(request)
        return replace(reply, body=reply.body.replace(b'"notFound"', f'"{reason}"'.encode()))

    table.proxy.meddle = meddle


def test_jobs_that_end_with_a_passing_error_are_run_again(inputs, options, bucket, table):
    fail_jobs(table, "backendError", lambda name: name.endswith("_0"))
    load(inputs, table, *options)
    assert table.one(FIGURES) == WHOLE and len(data_jobs(table)) == 4 and not leftovers(bucket)


@pytest.mark.parametrize(("job", "rows"), [("_1_entry_0", 0), ("_1_0_0", 0), ("_1_1_0", 8), ("_2_entry_0", 12)])
def test_a_job_that_ends_with_a_lasting_error_fails_the_run(job, rows, inputs, options, bucket, table):
    fail_jobs(table, "quotaExceeded", lambda name: name.endswith(job))
    assert f"{job} failed" in load(inputs, table, *options, expect=FAILED).stderr
    assert table.one(FIGURES)[0] == rows
    table.proxy.meddle = lambda request: None
    load(inputs, table, *options)
    assert table.one(FIGURES) == WHOLE and not leftovers(bucket)


def test_the_parts_of_a_failed_job_are_kept_for_the_next_run(inputs, options, bucket, table):
    fail_jobs(table, "quotaExceeded", lambda name: name.endswith("_1_0_0"))
    load(inputs, table, *options, expect=FAILED)
    parts = [str(path) for path in leftovers(bucket) if str(path).endswith(".part")]
    table.proxy.meddle = lambda request: None
    assert parts and json.loads(load(inputs, table, *options, "--json").stdout)["resumed"]
    assert table.one(FIGURES) == WHOLE and not leftovers(bucket)
    assert table.latest.one(FIGURES) == WHOLE
    if "--temp_location" in options:
        assert bucket.proxy.fetched(".part") > 0, "the emulator cannot copy, so parts that are taken over pass through"


def test_copies_do_not_hide_which_files_have_not_arrived(inputs, table, tmp_path):
    for path in inputs.iterdir():
        shutil.copy(path, tmp_path)
        shutil.copy(path, tmp_path / f"0-copy-of-{path.name}")
    fail_jobs(table, "quotaExceeded", lambda name: name.endswith("_1_1_0"))
    load(tmp_path, table, *BY_HOUR, expect=FAILED)
    assert table.one(FIGURES)[0] == 8
    load(tmp_path, table, *BY_HOUR)
    assert table.one(FIGURES) == table.latest.one(FIGURES) == WHOLE


def test_an_outage_fails_the_run(inputs, table, monkeypatch):
    monkeypatch.setenv("WEATHER_MV_RETRY_SECONDS", "0.2")
    table.proxy.meddle = lambda request: Reply.of_error(503, "down") if request.method == "PUT" else None
    assert "down" in load(inputs, table, expect=FAILED).stderr
    table.proxy.meddle = lambda request: None
    assert "Resumed" in load(inputs, table).stderr and table.one(FIGURES) == WHOLE


def changes_something(request):
    is_question = request.path.endswith(("/queries", ":testIamPermissions")) or b"dryRun" in request.body
    return request.method not in ("GET", "HEAD") and not is_question


@pytest.mark.parametrize(
    ("options", "machine"), [("staged", "other"), ("uploaded", "same"), ("uploaded", "other")], indirect=["options"]
)
def test_a_crash_after_each_change(options, machine, inputs, bucket, table, tmp_path):
    for step in itertools.count():
        own, temporary = replace(table, id=f"{table.id}_{step}"), Path(os.environ["TMPDIR"])
        if not kill_at(command(inputs, own, *options), [table.proxy, bucket.proxy], step, changes_something):
            break
        if machine == "other":
            temporary.rename(tmp_path / str(step))
            temporary.mkdir()
        load(inputs, own, *options)
        assert own.one(FIGURES) == WHOLE and not leftovers(bucket), step
        own.drop()
    assert step >= 10


def test_each_request_is_refused_in_turn(inputs, bucket, table, record_property):
    for step in itertools.count():
        own = replace(table, id=f"{table.id}_{step}")
        if not fail_at(command(inputs, own), [table.proxy], step, is_served=False):
            break
        load(inputs, own)
        assert own.one(FIGURES) == WHOLE and not leftovers(bucket), step
        own.drop()
    record_property("faults", step)
    assert step >= 15


def test_a_run_that_was_thought_dead_cannot_load_twice(inputs, table, tmp_path):
    """Its heartbeats fail while it uploads, so a run on another machine gives its load up and loads the files."""

    def refuse_heartbeats(request):
        if request.method == "POST" and b"_alive_" in request.body:
            return Reply.of_error(400, "no", "invalid")

    def let_a_rival_in(request):
        if request.body.startswith(b"PAR1"):
            table.proxy.meddle = refuse_heartbeats
            hidden = next(Path(os.environ["TMPDIR"]).glob("*/*/staging"))
            hidden.rename(tmp_path / "hidden")
            load(inputs, table, env=os.environ | {"TMPDIR": str(tmp_path)})

    table.proxy.meddle = let_a_rival_in
    assert "given the load up" in load(inputs, table, expect=FAILED).stderr
    assert "3 files skipped" in load(inputs, table).stderr and table.one(FIGURES) == WHOLE


def test_rival_runs_load_each_file_once(inputs, bucket, table):
    load(inputs / "2001.nc", table)
    lists = [inputs, inputs, inputs / "2002.nc", inputs / "2003.nc"]
    rivals = [subprocess.Popen(command(uris, table, "--temp_location", bucket.uri("tmp"))) for uris in lists]
    assert [process.wait() for process in rivals] == [0] * 4
    assert table.one(FIGURES) == WHOLE and not leftovers(bucket)
