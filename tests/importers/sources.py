"""Small made-up sources in each format."""

import json


def write_tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def issue(id, **fields):
    dates = {"created_at": "2025-01-01T10:00:00Z", "updated_at": "2025-01-02T10:00:00Z"}
    return (
        {"id": id, "title": f"Do {id}", "status": "open", "priority": 2, "issue_type": "task"}
        | dates
        | fields
    )


def edge(other, kind="blocks"):
    return {"depends_on_id": other, "type": kind}


def write_beads(folder, *issues):
    return (
        write_tree(folder, {"issues.jsonl": "".join(f"{json.dumps(each)}\n" for each in issues)})
        / "issues.jsonl"
    )


def task_file(id, title, **fields):
    usual = {"id": id, "title": title, "status": "To Do", "created_date": "'2025-06-03'", "labels": "[ui]"}
    front = "".join(f"{name}: {value}\n" for name, value in (usual | fields).items())
    return (
        f"---\n{front}---\n\n## Description\n\nSome words\n\n## Acceptance Criteria\n<!-- AC:BEGIN -->\n"
        "- [x] #1 It works\n- [ ] #2 It is fast\n<!-- AC:END -->\n"
    )
