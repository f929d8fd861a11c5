import base64
import subprocess
from pathlib import Path

import pytest

from gears_local.dev.explain.page import Labels

LINES = [f"value_{number} = {number}  # why" for number in range(1, 81)]
CODE = "\n".join(LINES) + "\n"


def excerpt(count=2, **changes):
    return {"path": "big.py", "start": 1, "end": count, "code": "\n".join(LINES[:count])} | changes


def page(*excerpts, text="It counts.", sections=1, **more):
    section = {"title": "Counting", "text": text, "excerpts": list(excerpts or [excerpt()])}
    return {
        "title": "Values",
        "summary": "Eighty values, in order.",
        "subsections": [section] * sections,
    } | more


@pytest.fixture
def commit(project):
    return project.commit({"big.py": CODE}, "Add the values")


def explained(project, source, reply=None, *flags):
    project.start("explain", source, *flags)
    project.submit(project.task(), reply or page())
    return Path(project.next()["output"]).read_text()


def refusal(project, source, reply, *flags):
    project.start("explain", source, *flags)
    return project.refusal(project.task(), reply)


@pytest.mark.parametrize(("depth", "limit"), [("low", 25), ("middle", 40), ("deep", 60)])
def test_an_excerpt_may_reach_its_limit_and_no_more(project, commit, depth, limit):
    assert LINES[limit - 1] in explained(project, commit, page(excerpt(limit)), "--depth", depth)
    assert f"Cut it to {limit}" in refusal(project, commit, page(excerpt(limit + 1)), "--depth", depth)


@pytest.mark.parametrize(("depth", "limit", "sections"), [("low", 100, 1), ("middle", 300, 3)])
def test_a_page_may_reach_its_limits_and_no_more(project, commit, depth, limit, sections):
    flags = ("--depth", depth)
    spare = limit - explained(project, commit, page(sections=sections), *flags).count("\n")
    full = page(sections=sections, summary="More." + "\nMore." * spare)
    assert explained(project, commit, full, *flags).count("\n") == limit
    assert f"{limit + 1} lines" in refusal(
        project, commit, full | {"summary": full["summary"] + "\nx"}, *flags
    )
    assert f"at most {sections}" in refusal(project, commit, page(sections=sections + 1), *flags)
    assert "at most 1" in refusal(project, commit, page(excerpt(), excerpt()), *flags)


def test_a_deep_page_has_no_total_limit(project, commit):
    assert (
        explained(project, commit, page(excerpt(60), excerpt(60), sections=4), "--depth", "deep").count("\n")
        > 500
    )


def test_an_excerpt_may_add_comments_and_elisions(project, commit):
    code = "# Zuerst:\nvalue_1 = 1  # warum\n...\n  value_5 = 5"
    assert code in explained(project, commit, page(excerpt(5, code=code)))


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"code": "value_1 = 2"}, "altered"),
        ({"code": "value_2 = 2\nvalue_1 = 1"}, "out of order"),
        ({"code": "value_3 = 3"}, "outside lines 1 to 2"),
        ({"code": "value_1 = 1\n// value_2 = 9"}, "altered"),
        ({"end": 81}, "no range"),
        ({"path": "../reply.json"}, "There is no"),
        ({"before": True}, "There is no"),
    ],
)
def test_an_excerpt_that_is_not_the_source_is_refused(project, commit, changes, fault):
    assert fault in refusal(project, commit, page(excerpt(**changes)))


def test_the_model_writes_no_links_and_no_unchecked_code(project, commit):
    assert "Remove the link" in refusal(project, commit, page(text="https://github.com/a/b/blob/main/big.py"))
    assert "in an excerpt" in refusal(project, commit, page(text="```\nvalue_1 = 9\n```"))
    assert "more than the title" in refusal(project, commit, page(summary="Add the values."))


def test_only_published_content_gets_a_permalink(project, origin):
    commit = project.commit({"big.py": CODE})
    link = f"[`big.py:1-2`](https://github.com/acme/app/blob/{commit}/big.py#L1-L2)"
    plain = "`big.py:1-2` (no permalink"
    assert plain in explained(project, commit[:7])
    assert plain in explained(project, "big.py")
    project.git("push", "--quiet", "origin", "main")
    project.commit({"other.txt": "unpushed"})
    assert link in explained(project, commit[:7])
    assert link in explained(project, "big.py")
    project.write({"big.py": CODE + "more = 1\n"})
    assert plain in explained(project, "big.py")
    assert plain in explained(project, CODE)
    assert project.changes() == "M big.py"
    assert not (project.root / "target").exists()


def test_each_local_source_is_recognised(project, commit):
    project.git("switch", "--quiet", "--create", "trim")
    project.commit({"big.py": "value_1 = 1\n"}, "Trim")
    kinds = {
        commit[:8]: "commit",
        "HEAD~1": "commit",
        "main..trim": "range",
        "big.py": "file",
        "trim": "branch",
    }
    assert {source: project.start("explain", source)["source"] for source in kinds} == kinds
    inputs = project.task()["inputs"]
    assert "-value_2 = 2" in Path(inputs["material"]).read_text()
    assert (Path(inputs["files"]) / "big.py").read_text() == "value_1 = 1\n"
    assert "before the change" in explained(project, "trim", page(excerpt(before=True)))
    assert "pasted text" in project.start("explain", "deadbeef1")["warnings"][0]
    assert project.dev("explain", "start", "main", code=1)["error"]["code"] == "empty_source"


def test_pasted_text_comes_from_stdin_and_needs_no_repository(tmp_path):
    result = subprocess.run(
        ["gears", "dev", "explain", "start", "-"], input=b"HEAD", cwd=tmp_path, capture_output=True
    )
    assert result.stdout.startswith(b"Source: text\n")


def test_another_language_needs_its_labels(project, commit):
    assert "walkthrough" in refusal(project, commit, page(), "--lang", "de")
    labels = {name: f"de-{name}" for name in Labels.model_fields}
    problem = {"path": "big.py", "start": 3, "end": 4, "text": "Zu viele."}
    reply = page(labels=labels, inventory={"added": ["Werte"], "removed": []}, problems=[problem])
    markdown = explained(project, commit, reply, "--lang", "de")
    assert "**de-added**\n\n- Werte" in markdown
    assert "## de-problems\n\n- `big.py:3-4` (de-no_permalink): Zu viele." in markdown
    assert "de-removed" not in markdown


def test_a_pull_request_is_read_through_gh_once_the_user_has_said_which(project, origin, gh):
    head = "a" * 40
    project.git("remote", "add", "upstream", "https://token@github.com/up/app")
    thread = {"number": 7, "title": "Values", "body": None, "html_url": "https://github.com/up/app/pull/7"}
    gh.answer(
        {
            "api repos/acme/app/issues/7/comments": "",
            "api repos/acme/app/issues/7": thread | {"body": "We lack values."},
            "api repos/up/app/issues/7/comments": {"user": None, "body": "Looks fine."},
            "api repos/up/app/issues/7": thread
            | {"body": "Why. Fixes acme/app#7 and #99.", "pull_request": {}},
            "api repos/up/app/pulls/7/files": {"filename": "big.py"},
            "api repos/up/app/pulls/7/reviews": {"user": {"login": "octo"}, "body": ""},
            "api repos/up/app/pulls/7/comments": {"user": None, "path": "big.py", "body": "Off by one?"},
            "api repos/up/app/pulls/7": {"head": {"sha": head}, "base": {"sha": "b" * 40}},
            f"api repos/up/app/contents/big.py?ref={head}": {
                "content": base64.b64encode(CODE.encode()).decode()
            },
            "pr diff 7 --repo up/app": "+value_1 = 1",
        }
    )
    project.start("explain", "#7")
    ask = project.next()
    assert ask["options"] == ["acme/app#7", "up/app#7"]
    project.submit(ask, {"answer": "up/app#7"})
    material = Path(project.task()["inputs"]["material"]).read_text()
    assert all(
        part in material for part in ("Why.", "Looks fine.", "Off by one?", "We lack values.", "+value_1")
    )

    assert f"https://github.com/up/app/blob/{head}/big.py#L1-L2" in explained(
        project, thread["html_url"] + "/files"
    )
    assert project.start("explain", "acme/app#7")["source"] == "issue"
    assert "gh could not read up/app#8" in project.text("dev", "explain", "start", "up/app#8", code=1)
