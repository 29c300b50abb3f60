"""Without an emulator, requests go over TLS with the default credentials. A proxy on loopback poses as Google."""

import base64
import json
import ssl

import pytest
from harness import FAILED, ROOT, load, run
from proxy import Proxy, Reply

SAMPLE = ROOT / "samples/2020-01-01.grib"
HOSTS = ",".join(f"DNS:{name}.googleapis.com" for name in ("storage", "bigquery"))


@pytest.fixture
def google(bucket, tmp_path, monkeypatch):
    """The proxy. Its `metadata` server knows nothing, as on a machine that is not Google's."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    words = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
    run([*words, "-subj", "/CN=test", "-addext", f"subjectAltName={HOSTS}", "-addext", "basicConstraints=CA:FALSE"])
    proxy, proxy.tls = bucket.proxy, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    proxy.tls.load_cert_chain(certificate, key)
    proxy.tokens = set()
    proxy.meddle = lambda request: proxy.tokens.add(request.headers.pop("authorization", None))
    for name in (
        "STORAGE_EMULATOR_HOST",
        "BIGQUERY_EMULATOR_HOST",
        "SSL_CERT_DIR",
        "NO_PROXY",
        "no_proxy",
        "https_proxy",
    ):
        monkeypatch.delenv(name, raising=False)
    with Proxy(meddle=lambda request: Reply(404)) as proxy.metadata:
        variables = {"HTTPS_PROXY": proxy.url, "SSL_CERT_FILE": certificate, "HOME": tmp_path}
        for name, value in (variables | {"GCE_METADATA_HOST": proxy.metadata.url.removeprefix("http://")}).items():
            monkeypatch.setenv(name, str(value))
        yield proxy


def test_a_public_bucket_needs_no_account_but_bigquery_does(google, bucket, out):
    assert load(bucket.put("a", SAMPLE), out).parts and google.tokens == {None}
    assert "gcloud auth application-default login" in load(SAMPLE, "p.d.t", expect=FAILED).stderr


def test_the_identity_of_the_machine(google, bucket, out):
    token = json.dumps({"access_token": "SECRET", "expires_in": 3600, "token_type": "Bearer"}).encode()
    google.metadata.meddle = lambda request: Reply(
        200, b"googleapis.com" if "universe" in request.path else token, {"Metadata-Flavor": "Google"}
    )
    told = load(bucket.put("a", SAMPLE), out).stderr + load(SAMPLE, "p.d.t", expect=FAILED).stderr
    assert google.tokens == {"Bearer SECRET"} and "SECRET" not in told
    assert {request.headers["host"] for request in google.log} == {"storage.googleapis.com", "bigquery.googleapis.com"}


def test_the_key_of_a_service_account(google, bucket, tmp_path, out, monkeypatch):
    account = {"type": "service_account", "project_id": "p", "client_email": "loader@p.example", "private_key_id": "1"}
    (tmp_path / "account").write_text(json.dumps(account | {"private_key": (tmp_path / "key.pem").read_text()}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account"))
    load(bucket.put("a", SAMPLE), out)
    (token,) = google.tokens
    assert json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["iss"] == "loader@p.example"
    (tmp_path / "account").write_text("{")
    assert "credentials cannot be read" in load(bucket.uri("a"), out, expect=FAILED).stderr


def test_a_metadata_server_that_fails_once_and_is_not_behind_the_proxy(google, bucket, out, monkeypatch):
    token = json.dumps({"access_token": "SECRET", "expires_in": 3600, "token_type": "Bearer"}).encode()
    google.metadata.meddle = lambda it: (
        Reply(200, token, {"Metadata-Flavor": "Google"}) if google.metadata.log else Reply(503)
    )
    with Proxy(google.metadata.url) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        load(bucket.put("a", SAMPLE), out)
    assert google.tokens == {"Bearer SECRET"} and "/" not in [request.path for request in proxy.log]


def test_anonymous_passes_over_a_broken_login(google, bucket, tmp_path, out, monkeypatch):
    (tmp_path / "account").write_text("{")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account"))
    assert "--anonymous" in load(bucket.put("a", SAMPLE), out, expect=FAILED).stderr
    assert load(bucket.uri("a"), out, "--anonymous").parts and google.tokens == {None}
