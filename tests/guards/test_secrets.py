"""No token or password reaches a log, an op or an error."""

from contextlib import closing

import pytest

from gears_local.workspace import joining, open_workspace
from gears_local.workspace.init import init_project
from gears_local.workspace.login import log_in
from gears_schemas.errors import GearsError
from tests.guards.routes import PROBES
from tests.guards.site import SECRET_STEP, bearer
from tests.support.proxy import Proxy


def leaked(secrets, *texts):
    return {secret for secret in secrets for text in texts if secret.encode() in text}


def files_in(folder):
    """Raw, so with each database's WAL and free pages."""
    return [path.read_bytes() for path in folder.rglob("*") if path.is_file()]


@pytest.fixture(scope="module")
def account(site):
    return site.account()


def test_no_route_logs_stores_or_repeats_a_secret_wherever_a_request_puts_it(site, account):
    grant = account.new_grant()
    for route, probe in PROBES.items():
        method = route.split()[0].replace("ANY", "POST")
        path, options = probe.requests(account, grant["access_token"])[0]
        site.send(method, path, **options)
        # Malformed, so that what answers is a parser's error.
        broken = f'{{"password": ["{account.password}"], "token": "{grant["refresh_token"]}", "agent": 1'
        headers = bearer(account.issue("device")) | site.cookie(account.session)
        for body in (broken, broken + "}"):
            site.send(method, path, content=body, headers=headers | {"Content-Type": "application/json"})
    site.send("GET", f"/{account.token}?access_token={account.token}")
    site.send("GET", "/v1/projects", headers={"Authorization": account.token})
    mistyped = {"user": "nobody", "password": account.password, "agent": "a"}
    site.send("POST", "/v1/login", json=mistyped), site.send("POST", "/login", data=mistyped)

    log = site.log.read_bytes()
    assert log.count(b'"event":"request"') > len(PROBES) and b'"failure"' not in log
    assert leaked(site.secrets, log, *site.refusals) == set()
    assert SECRET_STEP.encode() not in log
    assert leaked(site.secrets, *files_in(site.data / "tenants")) == set()
    # The server must be able to sign with a webhook's secret. Of all others it keeps a hash.
    signing = {secret for secret in site.secrets if len(secret) == 64}
    assert leaked(site.secrets - signing, *files_in(site.data)) == set()


def test_no_command_prints_or_records_a_secret(site, account, lab):
    a, said = lab.machine("a"), []

    def run(*args, **options):
        done = a.run(*args, **options)
        said.extend((done.stdout, done.stderr))

    login = "login", site.url, "--user", account.name, "--password-stdin"
    run("init", "--project", "web")
    run(*login, input=f"{account.password}!", code=1)
    run("login", site.url.replace("//", f"//me:{account.name}-in-a-url@"), code=1)
    run(*login, "--json", input=account.password)
    token = (a.home / ".config/gears/credentials.json").read_text().partition('"token":"')[2].split('"')[0]
    job = {"GEARS_URL": site.url, "GEARS_TOKEN": account.issue("device")}
    run("session", "new", "--kind", "done", "From a job", env=job)
    run("sync", env=job | {"GEARS_TOKEN": job["GEARS_TOKEN"] + "\nx"}, code=1)
    run("sync", env=job | {"GEARS_TOKEN": job["GEARS_TOKEN"] + "x"}, code=1)
    for command in (("doctor",), ("status",), ("device", "list"), ("webhook", "list"), ("logout",)):
        run("--json", *command)

    secrets = site.secrets | {token, f"{account.name}-in-a-url"}
    assert token.startswith("gears_")
    assert leaked(secrets, *said, site.log.read_bytes(), *files_in(lab.folder)) == set()


def test_a_token_goes_to_no_address_but_that_of_its_login(site, account, tmp_path):
    heard = []
    with closing(Proxy(site.url)) as other:
        other.rule = lambda path, _body, _forward: heard.append(path)
        log_in(tmp_path, site.url, account.name, account.password)
        (tmp_path / ".gears.yaml").write_text(f"project: web\nserver: {other.url}\n")
        with pytest.raises(GearsError, match="true or false"):
            init_project(tmp_path)
        (tmp_path / ".gears.yaml").unlink()
        init_project(tmp_path, "web", local=True)
        with open_workspace(tmp_path) as workspace, pytest.raises(GearsError, match="no token"):
            joining.join(workspace, other.url)
    assert heard == []
