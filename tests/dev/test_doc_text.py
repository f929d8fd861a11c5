"""Where a doc block goes, and which names a draft may use."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gears_local.dev import targets
from gears_local.dev.doc import blocks, drafts
from gears_local.dev.languages import DOCUMENTED
from gears_local.dev.repo import Repo

RUST = {
    "": "//! New.\n",
    "//! Old.\n//!\n//! More.\nfn a() {}": "//! New.\nfn a() {}",
    "/*! Old.\n/* nested */ */\nfn a() {}": "//! New.\nfn a() {}",
    "#![no_std]\n//! Old.\n#![deny(\n  x, // why\n)]\n//! More.\nfn a() {}": (
        "#![no_std]\n//! New.\n#![deny(\n  x, // why\n)]\nfn a() {}"
    ),
    "mod a {\n    //! Inner.\n}\n": "//! New.\n\nmod a {\n    //! Inner.\n}\n",
    "// SPDX-License-Identifier: MIT\nuse a;": "// SPDX-License-Identifier: MIT\n\n//! New.\n\nuse a;",
    "/* Header */\n\n/// Of a.\nfn a() {}": "/* Header */\n\n//! New.\n\n/// Of a.\nfn a() {}",
    "// About a.\nfn a() {}": "//! New.\n\n// About a.\nfn a() {}",
    "\ufeff// Licence\r\n\r\nfn a() {}\r\n": "\ufeff// Licence\r\n\r\n//! New.\r\n\r\nfn a() {}\r\n",
}
PYTHON = {
    "": '"""New."""\n',
    "# é\nr'''Old\n'''  # noqa\nx = 1\n": '# é\n"""New."""  # noqa\nx = 1\n',
    "#!/bin/python\n# coding: utf8\nimport a\n": '#!/bin/python\n# coding: utf8\n\n"""New."""\n\nimport a\n',
    'def f():\n    """Of f."""\n': '"""New."""\n\ndef f():\n    """Of f."""\n',
    '"a".upper()\n': '"""New."""\n\n"a".upper()\n',
    "# Copyright 2027": '# Copyright 2027\n\n"""New."""\n',
    '\ufeff"""Old."""\r\ntype X = int\r\n': '\ufeff"""New."""\r\ntype X = int\r\n',
}


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [(kind, *pair) for kind, cases in [("crate", RUST), ("package", PYTHON)] for pair in cases.items()],
)
def test_only_the_doc_block_changes(kind, before, after):
    written = blocks.write(DOCUMENTED[kind], before.encode(), "file", "New.")
    assert written.decode() == after
    assert blocks.read(DOCUMENTED[kind], written, "file") == "New."


@given(st.lists(st.sampled_from(['"', '"""', "\\", "\n", "a", "'", "#", "é", "\\N"]), min_size=1))
def test_any_prose_stays_inside_its_docstring(pieces):
    prose = "".join(pieces)
    data = b"x = 1\n"
    for _ in range(2):
        data = blocks.write(DOCUMENTED["package"], data, "file", prose)
    module = ast.parse(data)
    assert ast.get_docstring(module, clean=False).rstrip("\n") == prose.rstrip("\n")
    assert [ast.unparse(statement) for statement in module.body[1:]] == ["x = 1"]


def test_a_licence_notice_in_the_present_doc_must_stay():
    present = {"lib.rs": "Old.\n\nCopyright (c) 2027 The Authors"}
    assert "licence" in next(drafts.faults("New.", present))[1]
    assert list(drafts.faults("New.\n\nCopyright (c) 2027 The Authors", present)) == []


@pytest.mark.parametrize(
    ("name", "known", "unknown"),
    [
        (
            "stats",
            "stats::mean|crate::sorting::sort()|Option<Vec<u32>>|std::io::Error|lib.rs|core/stats|a + b|None",
            "median_of_three|stats::mea|Vec<Ghost>|ghost!|&Ghost|src/ghost.rs|area",
        ),
        (
            "averages",
            "averages.weights.WEIGHT|mean([])|ValueError|os.path.join|left_pad.pad|left-pad|--flag|list[int]",
            "rounded|averages.median_of_three|@ghost|ghost(1, 2)|list[Ghost]",
        ),
    ],
)
def test_backticked_names_must_be_in_the_code(polyglot, name, known, unknown):
    repo = Repo(polyglot.root)
    [unit], _ = targets.resolve(repo, targets.parse_whole([name]))
    draft = " ".join(f"`{span}`" for span in f"{known}|{unknown}".split("|")) + "\n\n```\n`free`\n```"
    assert drafts.unknown_names(repo, unit, draft) == unknown.split("|")
