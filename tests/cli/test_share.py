"""`share`, and `serve --host`. Other loopback addresses stand for other machines."""

import json
import ssl
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
import trustme

from asc_index import Index
from asc_index.cli.serve import _say_reach

pytest_plugins = ["tests.sample_home"]

SERVER, PHONE = "127.0.0.2", "127.0.0.3"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs all of 127.0.0.0/8")


def test_links_are_added_listed_and_revoked(command):
    made = json.loads(command("share add Ann --json").out)
    url = command("share add Ben --can-name --address https://home.example:8765/").out.strip()
    assert url.startswith("https://home.example:8765/?token=")
    with Index.open("faces.asc") as index:
        assert not index.shares.find(made["token"]).can_name
        assert index.shares.find(url.rpartition("=")[2]).can_name
    assert "has a link already" in command("share add ANN", 1).err
    assert "look and name" in command("share list").out
    command("share revoke ann")
    assert "no link named" in command("share revoke Ann", 1).err
    assert [each["name"] for each in json.loads(command("share list --json").out)["shares"]] == [
        "Ben"
    ]


@contextmanager
def serving_others(tmp_path, *options):
    with Index.create(tmp_path / "faces.asc", "lop") as index:
        link = index.shares.add("Ann").token
    command = [sys.executable, "-m", "asc_index", "serve", f"--index={tmp_path / 'faces.asc'}"]
    command += ["--port=0", "--json", f"--host={SERVER}", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            server = json.loads(process.stdout.readline()) | {"link": link}
            yield server
        finally:
            process.terminate()
        server["said"] = process.stderr.read().decode()


def ask(origin, token, source, path="/api/people", verify=True, **headers):
    transport = httpx.HTTPTransport(local_address=source, verify=verify)
    with httpx.Client(transport=transport, trust_env=False, timeout=60) as client:
        return client.get(origin + path, params={"token": token}, headers=headers)


@on_linux
def test_from_other_machines_only_links_work(tmp_path):
    with serving_others(tmp_path, "--allow-host=Home.example") as server:
        port, link, own = server["port"], server["link"], server["token"]
        there, here = f"http://{SERVER}:{port}", f"http://127.0.0.1:{port}"
        assert server["shared"] == f"http://home.example:{port}"
        assert ask(there, link, PHONE).status_code == 200
        assert ask(
            there, link, PHONE, Host="home.example", Origin="https://home.example"
        ).is_success
        assert ask(there, link, PHONE, Host="other.example").status_code == 403
        assert ask(there, link, PHONE, Origin=here).status_code == 403
        assert ask(there, own, PHONE).status_code == 401
        assert ask(there, own, PHONE, Host="localhost").status_code == 401
        assert ask(there, own, PHONE, Host="localhost", **{"X-Forwarded-For": "127.0.0.1"}).is_error
        assert ask(here, own, "127.0.0.1", Host="home.example").status_code == 401  # by a proxy
        assert ask(here, own, "127.0.0.1", "/api/shares").json()["is_local"] is False
    assert "Only this machine" in server["said"] and "unencrypted" not in server["said"]


@pytest.mark.parametrize(
    ("scheme", "address", "warns"),
    [("http", "0.0.0.0", True), ("https", "0.0.0.0", False), ("http", "127.0.0.1", False)],
)
def test_it_warns_of_no_tls_only_where_others_can_listen(capsys, scheme, address, warns):
    _say_reach(f"{scheme}://home.example:8765", address)
    assert ("There is no TLS" in capsys.readouterr().err) == warns


@on_linux
def test_with_a_certificate_it_speaks_tls(tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    issued = authority.issue_cert(SERVER, "127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(cert := tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(key := tmp_path / "key.pem")
    with serving_others(tmp_path, f"--cert={cert}", f"--key={key}") as server:
        there, link = server["shared"], server["link"]
        assert there == f"https://{SERVER}:{server['port']}"
        assert "; Secure" in ask(there, link, PHONE, "/", trusting).headers["set-cookie"]
        assert ask(there, link, PHONE, verify=trusting, Origin=there).status_code == 200
        plain = there.replace("https", "http")
        assert ask(there, link, PHONE, verify=trusting, Origin=plain).status_code == 403
        assert httpx.get(server["url"], verify=trusting, trust_env=False).status_code == 200
    assert "no TLS" not in server["said"] and "Traceback" not in server["said"]


def test_wrong_options_for_serving_are_named(command):
    trustme.CA().issue_cert("a.example").cert_chain_pems[0].write_to_path("cert.pem")
    trustme.CA().issue_cert("b.example").private_key_pem.write_to_path("key.pem")
    assert "--key needs --cert" in command("serve --key key.pem", 2).err
    assert "absent.pem: No such file" in command("serve --cert cert.pem --key absent.pem", 1).err
    assert "its own key" in command("serve --cert cert.pem --key key.pem", 1).err
    assert "not a host's name" in command("serve --allow-host http://home", 1).err
