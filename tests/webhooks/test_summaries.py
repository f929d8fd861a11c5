"""Whatever a payload holds, it reads as one short line."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sync_server.webhooks.events import SUMMARY_CHARS, generic_event
from sync_server.webhooks.github import github_event

PULL = {"number": 2, "title": "Dates"}


@pytest.mark.parametrize(
    ("name", "payload", "summary"),
    [
        (
            "pull_request_review",
            {"action": "submitted", "pull_request": PULL, "review": {"state": "approved"}},
            "octocat approved pull request #2 (Dates)",
        ),
        (
            "issue_comment",
            {"action": "created", "issue": PULL | {"pull_request": {}}, "comment": {"body": "Yes"}},
            "octocat commented on pull request #2 (Dates): Yes",
        ),
        (
            "pull_request",
            {"action": "synchronize", "pull_request": PULL},
            "octocat pushed to pull request #2: Dates",
        ),
        ("check_run", {"check_run": {"name": "lint", "conclusion": "timed_out"}}, "check lint timed out"),
        (
            "workflow_job",
            {"workflow_job": {"name": "lint", "status": "in_progress"}},
            "job lint is in progress",
        ),
        ("push", {"ref": "refs/heads/a/b", "forced": True}, "octocat force-pushed branch a/b"),
        (
            "milestone",
            {"action": "closed", "milestone": {"title": "1.0"}},
            "milestone closed by octocat: 1.0",
        ),
    ],
)
def test_other_events_read_as_a_sentence(name, payload, summary):
    assert github_event(name, payload | {"sender": {"login": "octocat"}}).summary == summary


NAMES = ["push", "gollum", "release", "issue", "pull_request", "comment", "review", "workflow_run", "status"]
KEYS = st.sampled_from([*NAMES, "pages", "commits", "title", "ref", "action", "html_url", "updated_at"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(NAMES), st.dictionaries(KEYS, VALUES, max_size=4))
def test_any_payload_gives_one_printable_line(name, payload):
    for event in (github_event(name, payload), generic_event(payload, str(payload))):
        assert event.summary.isprintable() and 0 < len(event.summary) <= SUMMARY_CHARS
