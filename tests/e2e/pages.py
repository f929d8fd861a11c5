"""The manual's pages, and the commands in them."""

import re
import shlex
from itertools import dropwhile, groupby
from pathlib import Path

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]

BLOCK = r"(?ms:^ *```(?P<language>\w*)\n(?P<block>.*?)^ *```)"
SPAN = r"`(?P<span>gears [^`]*)`"
ROW = r"(?m:^(?P<row>\|.*))"
BEFORE_A_COMMAND = re.compile(r"\w+=.*|!|if|then|else|while|until|do")


def prose(page):
    return re.sub(BLOCK, "", page.read_text())


def spans(text):
    return [" ".join(span.replace("\\|", "|").split()) for span in re.findall(SPAN, text)]


def examples(page, tables=False):
    """(language, text) of each code block in order. `tables` adds the cells that begin with a command."""
    for found in re.finditer(f"{BLOCK}|{ROW}", page.read_text()):
        if found["language"] == "console":  # what follows a prompt, without the output
            yield "sh", "".join(re.findall(r"(?m)^\$ ((?:.*\\\n)*.*\n)", found["block"]))
        elif found["row"] is None:
            yield found["language"], found["block"]
        elif tables:
            cells = [cell for cell in found["row"].split("|") if cell.startswith(" `gears ")]
            yield from (("sh", span + "\n") for cell in cells for span in spans(cell))


def calls(script):
    """The arguments of each `gears` command in shell text."""
    script = re.sub(r"(?ms)<<-?'?(\w+)'?$.*?^\1$", "", script.replace("\\\n", " "))
    script = re.sub(r"\b(sudo -u \w+ |ExecStart=)", "", script)
    for line in filter(lambda line: "gears " in line, script.splitlines()):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, words in groupby(lexer, key=lambda word: bool(re.fullmatch(r"[();<>|&]+", word))):
            program, *args = [*dropwhile(BEFORE_A_COMMAND.fullmatch, words)] or [""]
            if Path(program).name == "gears":
                yield args
