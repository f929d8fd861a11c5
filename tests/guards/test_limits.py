"""Input past each limit is refused, by processes whose memory and CPU time are capped.

Where it can, the input has no end: only a reader that stops early can refuse that.
"""

import http.client
import itertools
import json
import os
import resource
import select
import subprocess
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import orjson
import pytest
import zstandard

from gears_local.system.locks import FileLock
from gears_local.workspace.init import init_project
from gears_schemas import limits, op, wire
from gears_schemas.errors import GearsError
from sync_server.server import Server
from tests.guards.site import CALLBACK, ROOT, bearer, capped
from tests.support.cloud import STORY
from tests.support.lab import Lab
from tests.support.proxy import Proxy

GUARDED = {"KB", "MB"}
CARD = ("--story", STORY, "--accept", "x")
DEEP = b"[" * 100_000 + b"]" * 100_000
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))


def guards(*names):
    GUARDED.update(names)
    return lambda test: test


def test_every_limit_has_a_test():
    assert set(filter(str.isupper, vars(limits))) == GUARDED


# On a device.


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab.device("a")


def run_capped(machine, *args, input=b"", megabytes=200, **options):
    """The exit code and the JSON of a command. With an `input` of None, its stdin never ends."""
    with open("/dev/zero", "rb") as endless:
        stdin = endless if input is None else subprocess.PIPE
        process = machine.start(
            "--json", *args, stdin=stdin, stdout=subprocess.PIPE, preexec_fn=capped(megabytes, 5), **options
        )
        said, _ = process.communicate(input)
    return process.returncode, json.loads(said)


def batch(verb, **given):
    return orjson.dumps({"verb": verb, "input": given})


COMMANDS = [
    ("TEXT_BYTES", ("session", "new", "--kind", "done", "-"), None),
    ("TEXT_BYTES", ("batch",), batch("send_desk", type="work", text="x" * (limits.TEXT_BYTES + 1))),
    ("OP_BYTES", ("batch",), batch("create_card", title="x", story=STORY, accept=["x" * 200_000] * 3)),
    ("TITLE_CHARS", ("card", "create", "x" * (limits.TITLE_CHARS + 1), *CARD), b""),
    ("NAME_BYTES", ("artifact", "save", "free--" + "é" * (limits.NAME_BYTES // 2)), b"x"),
    ("LABEL_CHARS", ("agent", "add", "x" * (limits.LABEL_CHARS + 1)), b""),
    ("NESTING", ("card", "create", "--file", "-"), b"title: " + b"[" * 40 + b"]" * 40),
    ("YAML_BYTES", ("card", "create", "--file", "-"), None),
    ("YAML_BYTES", ("artifact", "save", "shape--card.yaml"), b"# " + b"x" * limits.YAML_BYTES),
    ("ARTIFACT_BYTES", ("artifact", "save", "free--x"), None),
    ("BATCH_BYTES", ("batch",), None),
    (
        "SHARE_BYTES",
        ("batch",),
        batch("share_definition", kind="mcp", name="x", definition={"x": "x" * 2**23}),
    ),
]


@guards(*(limit for limit, _, _ in COMMANDS))
@pytest.mark.parametrize(("limit", "args", "input"), COMMANDS, ids=[limit for limit, _, _ in COMMANDS])
def test_a_command_refuses_it_and_names_the_limit(machine, limit, args, input):
    most = getattr(limits, limit)
    code, said = run_capped(machine, *args, input=input, megabytes=200 + most // limits.MB)
    assert code == 1 and any(
        words in str(said["error"]) for words in (f"{most:,}", f"{most // limits.MB} MB")
    )


@pytest.mark.parametrize(
    ("args", "input"),
    [
        (("batch",), DEEP),
        (("card", "create", "--file", "-"), b"title: " + DEEP),
        (("card", "create", "--file", "-"), LAUGHS.encode()),
        (("artifact", "save", "shape--card.yaml"), LAUGHS.encode()),
    ],
    ids=["nested JSON", "nested YAML", "aliases in a card", "aliases in a shape"],
)
def test_a_small_input_that_unfolds_is_refused(machine, args, input):
    code, said = run_capped(machine, *args, input=input)
    assert code == 1 and said["error"]["code"] != "internal"


def test_a_huge_file_in_the_folder_or_as_the_binding_is_refused_unread(lab):
    a = lab.machine("a")
    init_project(a.path)
    with (a.artifacts / "free--huge.bin").open("wb") as file:
        file.truncate(2**31)
    code, said = run_capped(a, "sync")
    assert code == 1 and "50 MB" in said["refusedFiles"][0]["reason"]
    os.truncate(a.path / ".gears.yaml", 2**31)
    code, said = run_capped(a, "init")
    assert code == 1 and said["error"]["code"] == "too_large"


@guards("CHUNK_BYTES", "PAGE_BYTES")
def test_what_a_device_sends_keeps_to_chunks_and_pages(cloud):
    a, sizes = cloud.device("a"), []
    a.wire.tamper = lambda page, send: (sizes.append(len(page)), send(page))[1]
    a.save_artifact(name="free--noise.bin", body=os.urandom(8 * limits.CHUNK_BYTES + 1))
    assert a.replica.db.value("SELECT count(*) FROM ops WHERE kind = 'chunk.create'") == 9
    assert a.sync()["pending"] == 0 and sum(sizes) > 2 * limits.PAGE_BYTES >= 2 * max(sizes)


@guards("QUERY_SECONDS")
def test_an_endless_query_is_ended(cloud, monkeypatch):
    monkeypatch.setattr(limits, "QUERY_SECONDS", 0.05)
    with pytest.raises(GearsError, match="ran for over"):
        cloud.device("a").query_record(sql="WITH n AS (SELECT 1 UNION ALL SELECT * FROM n) SELECT * FROM n")


@guards("LOCK_WAIT_SECONDS")
def test_a_wait_for_the_lock_is_ended(cloud):
    a = cloud.device("a")
    lock = a.replica.db.lock
    assert lock.timeout == limits.LOCK_WAIT_SECONDS
    lock.timeout = 0.05
    with FileLock(lock.path), pytest.raises(GearsError, match=f"process {os.getpid()}"):
        a.log("It waits")


# On the wire.


@pytest.fixture(scope="module")
def account(site):
    return site.account()


@pytest.fixture(scope="module")
def bombs():
    """Two gigabytes of zeros as one small frame: that states its size, that hides it, and that lies about it."""
    magic, window = b"\x28\xb5\x2f\xfd", b"\x38"
    blocks = b"\x02\x00\x10\x00" * (2**14 - 1) + b"\x03\x00\x10\x00"  # each repeats one byte 2**17 times
    honest, lying = (
        magic + b"\x80" + window + size.to_bytes(4, "little") + blocks for size in (2**31, 2**20)
    )
    hiding = magic + b"\x00" + window + blocks
    assert zstandard.ZstdDecompressor().stream_reader(hiding).read(2**24) == bytes(2**24)
    return honest, hiding, lying


def push(account, page):
    return account.site.send("POST", "/v1/sync", content=page, headers=bearer(account.token))


def page_of(lines):
    return wire.pack(lambda _: {"cursor": wire.Cursor().to_json()}, lines)[0]


@guards("PAGE_PLAIN_BYTES")
def test_a_compression_bomb_is_refused_by_the_server_and_by_a_device(site, account, bombs, lab):
    codes = [push(account, bomb).json()["error"]["code"] for bomb in bombs]
    assert codes == ["too_large", "too_large", "malformed_page"]

    a = lab.machine("a")
    init_project(a.path, "web")
    with closing(Proxy(site.url)) as proxy:
        for bomb in (*bombs, bytes(limits.PAGE_PLAIN_BYTES + 1)):
            answer = 200, wire.CONTENT_TYPE, bomb
            proxy.rule = lambda path, _, forward, answer=answer: answer if path == "/v1/sync" else forward()
            assert run_capped(a, "sync", env={"GEARS_URL": proxy.url, "GEARS_TOKEN": account.token})[0] == 3


@guards("PAGE_OPS")
def test_a_page_of_too_many_ops_is_refused_whole_and_too_large_an_op_alone(account):
    before = account.cursor()
    for count in (limits.PAGE_OPS + 1, 1_000_000):
        assert push(account, page_of([b"x"] * count)).json()["error"]["code"] == "too_large"
    header = orjson.dumps({"v": 1, "kind": "card.note", "entity": account.card, "stamp": 1})
    bodies = (
        orjson.dumps({"text": "x" * limits.OP_BYTES}),
        b'{"x":[' + b"[]," * 2_000_000 + b"[]]}",
        b'{"x":' + b"[" * limits.NESTING + b"]" * limits.NESTING + b"}",
        b'{"x":' + DEEP + b"}",
    )
    reply = push(account, page_of([wire.line(op.op_id(header, body), header, body) for body in bodies]))
    refused = [refusal["code"] for refusal in wire.unpack(reply.content)[0]["refused"]]
    assert refused == ["too_large", "too_large", "too_deep", "malformed_op"] and account.cursor() == before


def connect(site):
    return closing(http.client.HTTPConnection(urlsplit(site.url).netloc, timeout=120))


def status_of_an_endless_body(site, path, headers, limit):
    """It is sent with no stated length until the server answers, which must be soon after the limit."""
    with connect(site) as connection:

        def chunks():
            for sent in itertools.count(0, 2**16):
                if select.select([connection.sock], [], [], 0 if sent < limit + 2**20 else 30)[0]:
                    return
                assert sent < limit + 2**20, "the server is still reading"
                yield b" " * 2**16

        with suppress(BrokenPipeError, ConnectionResetError):
            connection.request("POST", path, chunks(), headers)
        return connection.getresponse().status


@guards("REQUEST_BYTES", "MCP_REQUEST_BYTES", "WEBHOOK_BYTES")
@pytest.mark.parametrize(
    ("path", "limit"),
    [
        *((path, limits.REQUEST_BYTES) for path in ("/v1/sync", "/v1/login", "/v1/devices", "/v1/webhooks")),
        *((ROOT + path, limits.REQUEST_BYTES) for path in ("/login", "/logout", "/w/web/", "/consent")),
        *((path, limits.REQUEST_BYTES) for path in ("/register", "/authorize", "/token", "/revoke")),
        ("/mcp", limits.MCP_REQUEST_BYTES),
        ("/hooks/{id}", limits.WEBHOOK_BYTES),
    ],
)
def test_an_endless_request_is_cut_off(site, account, path, limit):
    kind = "json" if path in ("/mcp", "/register") else "x-www-form-urlencoded"
    headers = {"Content-Type": f"application/{kind}", "Accept": "application/json, text/event-stream"}
    headers |= bearer(account.token) | site.cookie(account.session)
    assert status_of_an_endless_body(site, path.format(id=account.hook["id"]), headers, limit) == 413
    assert site.send("GET", "/healthz").status_code == 200


@guards("OAUTH_FIELD_CHARS")
def test_long_oauth_fields_are_refused(site):
    long = "x" * 2 * limits.OAUTH_FIELD_CHARS
    assert site.send("POST", "/register", json={"redirect_uris": [f"{CALLBACK}/{long}"]}).status_code == 400
    asked = site.send("GET", "/authorize", params=site.authorization | {"state": long})
    assert "error=invalid_request" in asked.headers["location"]


@guards("LOGIN_FAILURES", "LOGIN_WINDOW_SECONDS")
def test_guessing_is_stopped_on_both_logins_until_the_window_has_passed(site):
    account = site.account()

    def statuses(password):
        given = {"user": account.name, "password": password, "agent": "a"}
        return [
            site.send("POST", "/v1/login", json=given).status_code,
            site.send("POST", "/login", data=given).status_code,
        ]

    assert [statuses("a guess") for _ in range(limits.LOGIN_FAILURES // 2)] == [[401, 401]] * 5
    assert statuses(account.password) == [429, 429]
    site.store.sql.run("UPDATE login_attempts SET at = at - ?", limits.LOGIN_WINDOW_SECONDS * 1_000_000)
    assert statuses(account.password) == [200, 303]


@guards("STREAMS_PER_TENANT")
def test_one_stream_too_many_is_refused_and_other_accounts_go_on(site, account):
    greedy, (soft, hard) = site.account(), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * limits.STREAMS_PER_TENANT), hard))
    with ExitStack() as streams:
        for _ in range(limits.STREAMS_PER_TENANT):
            connection = streams.enter_context(connect(site))
            connection.request("GET", "/v1/events", headers=bearer(greedy.token))
            assert streams.enter_context(connection.getresponse()).readline().startswith(b"data:")
        assert site.send("GET", "/v1/events", headers=bearer(greedy.token)).status_code == 429
        assert site.send("GET", f"{ROOT}/events", headers=site.cookie(greedy.session)).status_code == 429
        assert site.send("GET", "/v1/events", headers=bearer(account.token)).status_code == 200


@guards("OPEN_TENANTS")
def test_tenants_beyond_the_limit_are_closed(tmp_path):
    with closing(Server(tmp_path)) as server:
        assert server.tenants.most_open == limits.OPEN_TENANTS
        server.tenants.most_open = 2
        for name in "abcd":
            with server.tenants.use(name):
                pass
        assert server.tenants.count() == 2
