"""A walk of the server's whole route table: each route needs its credential, and reaches only that one's account."""

import pytest

from gears_schemas import wire
from sync_server.app import create_app
from sync_server.mcp_gate import Gate
from sync_server.remote_mcp import RemoteMcp
from tests.guards import routes
from tests.guards.routes import PROBES
from tests.guards.site import METRICS_TOKEN

MARK = "zanzibar"
# These answer alike whether or not there was anything to end, so only their effect tells.
QUIET = ("POST /logout", "POST /revoke")


@pytest.fixture(scope="module")
def target(site):
    """One account serves the whole walk. A request for its device or its webhook may end that."""
    return site.account(MARK, cards=2)


@pytest.fixture(scope="module")
def stranger(site):
    """Its workspace, project, keys and file have the same names as the target's."""
    return site.account()


@pytest.fixture(scope="module")
def misfits(target):
    """The target's own credentials, by what each is good for, and some that are good for nothing."""
    grant, revoked = target.new_grant(), target.issue("device")
    accounts = target.site.store.accounts
    accounts.revoke(target.id, accounts.device_for(revoked).id)
    return {
        "none": (),
        revoked: (),
        target.issue("device", seconds=-1): (),
        target.issue("device"): (routes.DEVICE, routes.AGENT),
        target.issue("web"): (routes.SESSION,),
        grant["access_token"]: (routes.AGENT,),
        grant["refresh_token"]: (routes.REFRESH,),
        METRICS_TOKEN: (routes.METRICS,),
    }


def credential(account, needs):
    """A fresh one where a route can end it."""
    return {
        routes.NOTHING: lambda: "",
        routes.DEVICE: lambda: account.issue("device"),
        routes.SESSION: lambda: account.issue("web"),
        routes.AGENT: lambda: account.new_grant()["access_token"],
        routes.REFRESH: lambda: account.new_grant()["refresh_token"],
        routes.PASSWORD: lambda: account.password,
        routes.SIGNATURE: lambda: account.hook["secret"],
        routes.METRICS: lambda: METRICS_TOKEN,
    }[needs]()


def ask(route, target, secret, most=None):
    method = route.split()[0].replace("ANY", "POST")
    requests = PROBES[route].requests(target, secret)[:most]
    return [target.site.send(method, path, **options) for path, options in requests]


def is_refused(response):
    to_login = response.status_code == 303 and response.headers["location"].startswith("/login")
    return to_login or response.status_code == 401 or b'"invalid_grant"' in response.said


def shows_the_target(response):
    said = response.said
    if response.headers.get("content-type") == wire.CONTENT_TYPE:
        said = b"".join(wire.unpack(said)[1])
    return MARK.encode() in said or MARK in str(response.headers)


def test_the_walk_knows_every_route(site):
    table = [route for route in create_app(site.store).routes if not isinstance(route.endpoint, Gate)]
    table += RemoteMcp(site.store).app_at(site.url).routes  # all that the gate leads to
    served = {
        f"{method} {route.path}"
        for route in table
        for method in route.methods or ["ANY"]
        if method not in ("HEAD", "OPTIONS")
    }
    assert served == set(PROBES), "Give each route its probe in tests/guards/routes.py."


@pytest.mark.parametrize("route", PROBES)
def test_a_route_needs_its_credential_and_reaches_no_other_account(route, target, stranger, misfits):
    needs, _, shows = PROBES[route]
    before = target.state()
    if needs != routes.NOTHING:
        wrong = [secret for secret, fits in misfits.items() if needs not in fits]
        if needs == routes.PASSWORD:  # wrong passwords are slow, and counted
            wrong = wrong[-2:]
        if route == "POST /revoke":  # an access token ends its grant too
            wrong = [secret for secret in wrong if misfits[secret] != (routes.AGENT,)]
        for secret in wrong:
            for response in ask(route, target, secret, most=1):
                assert (is_refused(response) or route in QUIET) and not shows_the_target(response)

    for response in ask(route, target, credential(stranger, needs)):
        assert response.status_code < 500 and not shows_the_target(response)
        if route.endswith("/events"):
            assert response.first_event == f"data: {stranger.cursor().seq}" != f"data: {target.cursor().seq}"
    assert target.state() == before

    # The same requests work for the target itself, so it was the credential that they lacked.
    own = credential(target, needs)
    before = target.state()
    answers = ask(route, target, own)
    if route in QUIET:
        assert target.state() != before
    else:
        assert not is_refused(answers[0]) and (answers[0].status_code < 400 or "rest:path" in route)
    assert any(map(shows_the_target, answers)) or not shows
    if route.startswith("POST /w/") or route in ("POST /v1/sync", "POST /hooks/{id}", "ANY /mcp"):
        assert target.cursor() != before[0]
    target.mend()


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_the_other_methods_of_mcp_need_a_token_too(site, method):
    assert site.send(method, "/mcp").status_code == 401
