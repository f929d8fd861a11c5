"""A real server under a cap on memory, which logs all that it can, and accounts with a bit of everything."""

import base64
import hashlib
import itertools
import json
import resource
import subprocess
from contextlib import ExitStack, closing
from functools import cached_property
from urllib.parse import parse_qs, urlsplit

import httpx2

from gears_local.verbs.context import Caller
from gears_local.verbs.projects import put_project
from gears_schemas import limits
from sync_server.server import Server
from sync_server.web.forms import csrf_token
from tests.support.cloud import STORY
from tests.support.lab import PASSWORD, Lab

METRICS_TOKEN = "the-operators-metrics-token"
SECRET_STEP = "5" * 32
ROOT = f"/b/{SECRET_STEP}"  # where a browser keeps its login
CALLBACK = "http://127.0.0.1/callback"
VERIFIER = "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def capped(megabytes, cpu_seconds):
    """For `preexec_fn`. Unlike the time on the clock, CPU time does not grow with the machine's load."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * limits.MB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds,) * 2)

    return cap


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def query_value(response, name):
    return parse_qs(urlsplit(response.headers["location"]).query)[name][0]


class Site(Lab):
    """`store` is the server's data, opened beside it as `gears admin` does. `secrets` are all that were made."""

    def __init__(self, folder):
        super().__init__(folder)
        self.closing, self._numbers = ExitStack(), itertools.count()
        self.secrets, self.refusals = {PASSWORD, METRICS_TOKEN}, []
        self.data, self.log = folder / "data", folder / "server.log"
        with self.log.open("wb") as log:
            self.process = self.machine("server").start(
                *("serve", "--json", "--data", self.data, "--port", 0, "--log-level", "debug"),
                env={"GEARS_OWNER_PASSWORD": PASSWORD, "GEARS_METRICS_TOKEN": METRICS_TOKEN},
                stdout=subprocess.PIPE,
                stderr=log,
                preexec_fn=capped(768, 120),
            )
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.store = self.closing.enter_context(closing(Server(self.data, self.url)))
        self._http = self.closing.enter_context(
            httpx2.Client(base_url=self.url, timeout=120, trust_env=False)
        )

    def __exit__(self, *_):
        self.closing.close()
        super().__exit__()

    def send(self, method, path, **options):
        """No cookie is kept. Of an endless event stream, the first event is read, and is `first_event`."""
        self._http.cookies.clear()
        with self._http.stream(method, path, **options) as response:
            if response.status_code == 200 and path.endswith("/events"):
                response.first_event = next(response.iter_lines())
                response.said = response.first_event.encode()
            else:
                response.said = response.read()
        if response.status_code >= 400:
            self.refusals.append(response.said)
        return response

    def cookie(self, token):
        return {"Cookie": f"gears-{SECRET_STEP}={token}"}

    def account(self, mark="plain", cards=1):
        return Account(self, f"account{next(self._numbers)}", mark, cards)

    @cached_property
    def client_id(self):
        about = {"redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
        return self.send("POST", "/register", json=about).json()["client_id"]

    @property
    def authorization(self):
        return {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": CALLBACK,
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
        }

    @cached_property
    def consent_request(self):
        return query_value(self.send("GET", "/authorize", params=self.authorization), "request")


class Account:
    """Its `mark` is in every text that it holds, and in none of the names by which a request asks for them."""

    def __init__(self, site, name, mark, cards):
        self.site, self.name, self.mark, self.agent = site, name, mark, f"{mark}-agent"
        self.password = f"the password of {name}"
        site.secrets.add(self.password)
        self.id = site.store.accounts.add(name, self.password)
        with site.store.tenants.use(self.id) as tenant, tenant.context(Caller(self.agent, "", "web")) as ctx:
            put_project(ctx, "web", "WEB", "web", "UTC")
            put_project(ctx, f"{mark}-project", "MORE", "web", "UTC")
        for _ in range(cards):
            self.card = self.call("create_card", title=mark, story=STORY, accept=[mark])["id"]
        self.item = self.call("send_desk", type="ask", text=mark, to="user")["id"]
        self.entry = self.call("add_session_entry", kind="done", text=mark)["id"]
        for body in ("First", mark):
            self.revision = self.call("save_artifact", name="free--plan.md", body=body)["revision"]
        self.session = self.issue("web")
        self._enrol()
        self.hook = self.new_hook()

    def call(self, verb, **given):
        with self.site.store.tenants.use(self.id) as tenant:
            return tenant.call(Caller(self.agent, "", "web", "web"), verb, given)

    def issue(self, kind, seconds=None):
        token = self.site.store.accounts.issue(self.id, kind, self.agent, seconds)[1]
        self.site.secrets.add(token)
        return token

    def new_hook(self):
        asked = {"kind": "generic", "workspace": "web", "to": self.agent}
        hook = self.site.send("POST", "/v1/webhooks", json=asked, headers=bearer(self.token)).json()
        self.site.secrets.add(hook["secret"])
        return hook

    def new_grant(self):
        """The tokens of an OAuth client, got as one gets them."""
        site = self.site
        form = {"request": site.consent_request, "agent": self.agent, "project": "web"}
        form["csrf"] = csrf_token(self.session)
        code = query_value(
            site.send("POST", f"{ROOT}/consent", data=form, headers=site.cookie(self.session)), "code"
        )
        asked = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER}
        asked |= {"client_id": site.client_id, "redirect_uri": CALLBACK}
        grant = site.send("POST", "/token", data=asked).json()
        site.secrets |= {code, grant["access_token"], grant["refresh_token"]}
        return grant

    def cursor(self):
        with self.site.store.tenants.use(self.id) as tenant:
            return tenant.cursor()

    def state(self):
        """All that a request could change of it."""
        store = self.site.store
        return (
            self.cursor(),
            store.sql.rows("SELECT * FROM accounts WHERE id = ?", self.id),
            store.sql.rows("SELECT id, token, expires FROM devices WHERE account = ? ORDER BY id", self.id),
            store.sql.rows("SELECT * FROM records WHERE account = ? ORDER BY kind, key", self.id),
        )

    def mend(self):
        """Put back a device or a webhook that its own request has ended."""
        if not self.site.store.accounts.device(self.device):
            self._enrol()
        if not self.site.store.records.get("webhook", self.hook["id"]):
            self.hook = self.new_hook()

    def _enrol(self):
        self.token = self.issue("device")
        self.device = self.site.store.accounts.device_for(self.token).id
