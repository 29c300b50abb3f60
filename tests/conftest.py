import itertools
import json
import os
import shutil

import pytest
import services
from cloud import BigQueryProxy, Bucket, Table, Topic
from harness import missing
from playwright.sync_api import sync_playwright
from proxy import Proxy

NAMES = (f"t{number}" for number in itertools.count())


@pytest.fixture
def out(tmp_path_factory):
    """An output that does not exist yet, away from the inputs in `tmp_path`."""
    return tmp_path_factory.mktemp("output") / "out"


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch, tmp_path_factory):
    """Hides the user's credentials, and points every service at a closed port until a fixture starts it."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "EARTHDATA_"))]:
        monkeypatch.delenv(name)
    closed, nowhere = "127.0.0.1:1", str(tmp_path_factory.getbasetemp() / "nowhere")
    for name in ("STORAGE_EMULATOR", "BIGQUERY_EMULATOR", "BIGQUERY_EMULATOR_GRPC", "PUBSUB_EMULATOR", "GCE_METADATA"):
        monkeypatch.setenv(f"{name}_HOST", closed)
    for name in ("AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT"):
        monkeypatch.setenv(name, f"http://{closed}")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, nowhere)
    monkeypatch.setenv("NETRC", os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("WEATHER_MV_RETRY_SECONDS", "10")


@pytest.fixture(scope="session")
def object_store(tmp_path_factory):
    if not (services.INSTALLED / "installed-by").exists():
        missing("the services are not installed; scripts/install-services does that")
    with services.object_store(tmp_path_factory.mktemp("store")) as store:
        yield store


@pytest.fixture(scope="session")
def bigquery(object_store, tmp_path_factory):
    with services.bigquery(tmp_path_factory.mktemp("bigquery"), object_store) as emulator:
        emulator.call("POST", "datasets", {"datasetReference": {"datasetId": Table.dataset}})
        yield emulator


@pytest.fixture
def bucket(object_store, monkeypatch, tmp_path_factory):
    """An empty folder in a bucket, which weather-mv reaches through a proxy."""
    with Proxy(object_store.url) as proxy:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", proxy.url)
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield Bucket(object_store, next(NAMES), proxy, tmp_path_factory)


@pytest.fixture
def table(bigquery, monkeypatch, tmp_path_factory):
    """A BigQuery table that does not exist yet, which weather-mv reaches through a proxy."""
    with BigQueryProxy(bigquery.url) as proxy:
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", proxy.url)
        monkeypatch.setenv("BIGQUERY_EMULATOR_GRPC_HOST", bigquery.grpc)
        monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("temporary")))
        yield (table := Table(bigquery, next(NAMES), proxy))
        table.drop()


@pytest.fixture(scope="session")
def pubsub(tmp_path_factory):
    if not services.pubsub_program():
        missing("the Pub/Sub emulator of the Cloud SDK, or Java, is not installed")
    with services.pubsub(tmp_path_factory.mktemp("pubsub")) as emulator:
        yield emulator


@pytest.fixture
def topic(pubsub, bucket, monkeypatch):
    """A topic for the notifications of `bucket`, which weather-mv reaches through a proxy."""

    def answer_at_once(request):
        """A pull that waited would outlive its process here, and hold messages until their deadline."""
        if request.path.endswith(":pull"):
            request.body = json.dumps(json.loads(request.body) | {"returnImmediately": True}).encode()
            del request.headers["content-length"]

    with Proxy(f"http://{pubsub.host}", answer_at_once) as proxy:
        monkeypatch.setenv("PUBSUB_EMULATOR_HOST", proxy.url.removeprefix("http://"))
        yield Topic(pubsub, pubsub.new_topic(f"topic-{next(NAMES)}"), bucket, proxy)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        missing("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(params=["mouse", "touch"])
def page(request, browser):
    """A desktop with a mouse, or a phone. It is offline, and any error, dialog or request fails the test."""
    phone = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True, "device_scale_factor": 2}
    page, faults = browser.new_page(offline=True, **(phone if request.param == "touch" else {})), []
    page.has_touch = request.param == "touch"
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda sent: sent.url.startswith("file:") or faults.append(sent.url))
    yield page
    page.close()
    assert faults == []
