"""A public web server gets few requests, at its own pace, and only the credentials that are meant for it."""

import base64
import itertools
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from cloud import assert_same_rows
from gribs import T2M, grid, message, weather
from harness import FAILED, command, load
from proxy import Proxy, Reply
from streams import Stream, wait_until
from test_remote_bytes import hundred_fields, index_of

PAGE = Reply(200, b"\n<html>Over Rate Limit</html>", {"content-type": "text/html; charset=utf-8"})


def serve(files, request, has_multipart=True):
    """Answers as Apache does. Without multipart replies, it sends all for several ranges, as S3 does."""
    if (content := files.get(request.path)) is None:
        return Reply(404)
    headers = {"etag": f'"{hash(content)}"'}
    ranges = [(int(a), int(b)) for a, b in re.findall(r"(\d+)-(\d+)", request.headers.get("range", ""))]
    if not 0 < len(ranges) <= (200 if has_multipart else 1):
        return Reply(200, content, headers, cut_at=None if not ranges else 1000)
    parts = [(f"bytes {first}-{last}/{len(content)}", content[first : last + 1]) for first, last in ranges]
    if len(parts) == 1:
        return Reply(206, parts[0][1], headers | {"content-range": parts[0][0]})
    body = b"".join(f"\r\n--x\r\nContent-range: {where}\r\n\r\n".encode() + part for where, part in parts)
    return Reply(206, body + b"\r\n--x--\r\n", headers | {"content-type": "multipart/byteranges; boundary=x"})


def server_of(files, **how):
    return Proxy(meddle=lambda request: serve(files, request, **how))


@pytest.mark.parametrize(
    ("has_index", "has_multipart", "gaps"), [(True, True, 0), (True, True, 0.1), (True, False, 0), (False, True, 0)]
)
def test_one_field_takes_few_requests(has_index, has_multipart, gaps, tmp_path, out):
    messages = hundred_fields(gaps, repack="grid_ccsds")
    files = {"/a": b"".join(messages)} | ({"/a.idx": index_of(messages, "a.grib2.idx")} if has_index else {})
    (tmp_path / "a").write_bytes(files["/a"])
    with server_of(files, has_multipart=has_multipart) as server:
        assert_same_rows(load(f"{server.url}/a", out / "web", "-v", "t2m"), load(tmp_path, out / "local", "-v", "t2m"))
    print(f"{len(server.log)} requests for {server.fetched()} of {len(files['/a'])} bytes")
    assert len(server.log) <= (50 if gaps else 15)
    if has_index and has_multipart:
        assert server.fetched() < len(files["/a"]) / 10


def test_retry_after_stops_all_requests_to_the_server(out):
    files, times = {f"/{n}": message(T2M, n) for n in range(40)}, []

    def answer(request):
        times.append(time.monotonic())
        return Reply(429, headers={"retry-after": "2"}) if times[-1] < times[0] + 1.9 else serve(files, request)

    with Proxy(meddle=answer) as server:
        assert load(f"{server.url}/{{0..39}}", out).one("SELECT count(*) FROM w") == 240
        assert sum(request.reply.status == 429 for request in server.log) <= 8
        server.meddle = lambda request: Reply(503, headers={"retry-after": "7200"})
        assert "wait for 120 minutes" in load(f"{server.url}/0", out, expect=FAILED).stderr


def test_the_rate_is_kept(out):
    with server_of({f"/{n}": message(T2M, n) for n in range(20)}) as server:
        with subprocess.Popen(command(f"{server.url}/{{0..19}}", out, "--requests_per_minute", 25)) as process:
            try:
                wait_until(lambda: len(server.log) >= 25)
                time.sleep(1)
                assert len(server.log) == 25 and process.poll() is None
            finally:
                process.kill()


@pytest.mark.parametrize("allowed", [0, 1])
@pytest.mark.parametrize("refusal", [PAGE, Reply(302), Reply(302, headers={"location": "/blocked"})])
def test_a_rate_limiter_fails_the_load_and_rejects_nothing(refusal, allowed, out):
    files = {"/a": message(T2M | {"grid": grid(600, 400, step=(-0.1, 0.1)), "values": weather(240_000)})}
    count = itertools.count()

    def answer(request):
        if request.path == "/blocked":
            return PAGE
        return serve(files, request) if next(count) < allowed else refusal

    with Proxy(meddle=answer) as server:
        told = load(f"{server.url}/a", out, expect=FAILED).stderr
        assert "too many requests" in told and "changed" not in told
        server.meddle = lambda request: serve(files, request)
        assert load(f"{server.url}/a", out).one("SELECT count(*) FROM w") == 240_000


def test_a_file_that_is_labelled_as_a_page(out):
    with Proxy(
        meddle=lambda request: Reply(200, message(T2M), PAGE.headers) if request.path == "/a" else PAGE
    ) as server:
        assert load(f"{server.url}/a", out).one("SELECT count(*) FROM w") == 6


@pytest.mark.parametrize("way", ["netrc", "token"])
def test_a_login_like_earthdatas(way, tmp_path, out, monkeypatch):
    """The data's host sends people to the login's, and then on to a store that must get no credentials."""
    basic = "Basic " + base64.b64encode(b"me:SECRET").decode()

    def redirect(location, **headers):
        return Reply(302, headers={"location": location} | {key.replace("_", "-"): it for key, it in headers.items()})

    def answer(request):
        host, authorization = request.headers["host"].split(":")[0], request.headers.get("authorization")
        if host == "127.0.0.2":
            return serve({"/a": message(T2M)}, request)
        if host == "localhost":
            return redirect(f"{server.url}/back?code=SECRET") if authorization == basic else Reply(401)
        if request.path == "/back":
            return redirect("/a", set_cookie="ticket=1; Path=/")
        if request.headers.get("cookie") == "ticket=1" or authorization == "Bearer SECRET":
            return redirect(f"http://127.0.0.2:{store.server_port}{request.path}?signature=SECRET")
        return redirect(f"http://localhost:{server.server_port}/login")

    with Proxy(meddle=answer) as server, Proxy(meddle=answer, host="127.0.0.2") as store:
        assert ".netrc" in load(f"{server.url}/a", out, expect=FAILED).stderr
        (tmp_path / "netrc").write_text("machine localhost login me password SECRET\ndefault login any password ANY\n")
        variables = {"NETRC": str(tmp_path / "netrc")} if way == "netrc" else {"WEATHER_MV_TOKENS": "127.0.0.1=SECRET"}
        table = load(f"{server.url}/a", out, env=os.environ | variables | {"EARTHDATA_TOKEN": "NASA"})
    assert table.sql("SELECT data_uri, count(*) FROM w GROUP BY 1") == [(f"{server.url}/a", 6)]
    assert store.log and not any({"authorization", "cookie"} & set(request.headers) for request in store.log)
    sent = {
        (it.headers["host"].split(":")[0], it.headers["authorization"])
        for it in server.log
        if "authorization" in it.headers
    }
    assert sent == {("localhost", basic) if way == "netrc" else ("127.0.0.1", "Bearer SECRET")}


def test_a_range_names_what_is_missing_and_a_watch_waits_for_it(out):
    files = {"/f000": message(T2M, 0), "/f003": message(T2M, 3)}
    with server_of(files) as server:
        url = f"{server.url}/f{{000..006..3}}"
        assert "/f006" in load(url, out, expect=FAILED).stderr
        with Stream(url, out, "--watch") as running:
            running.wait_for(files=2)
            files["/f006"] = message(T2M, 6)
            running.wait_for(files=3)
        assert load(url, out).sql("SELECT min(t2m) FROM w GROUP BY data_uri ORDER BY 1") == [(0,), (3,), (6,)]


def test_a_watch_keeps_only_the_latest_version_of_a_file_without_ranges(out):
    content = [message(T2M, 0)]

    def temporary_files(process):
        count = 0
        for link in Path(f"/proc/{process.pid}/fd").iterdir():
            with suppress(OSError):
                count += "(deleted)" in str(link.readlink())
        return count

    with Proxy(meddle=lambda request: Reply(200, content[0])) as server:
        with Stream(f"{server.url}/a", out, "--watch") as running:
            for version in range(1, 9):
                running.wait_for(files=version)
                content[0] = message(T2M, version)
            assert temporary_files(running.process) <= 4
