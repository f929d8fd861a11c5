"""Crates, through cargo."""

import json
import re
from pathlib import Path, PurePosixPath

from gears_local.dev import comments, shell
from gears_local.dev.comments import Span
from gears_local.dev.languages import base
from gears_local.dev.languages.base import Documented, Outcome, Unit, join, parent
from gears_local.dev.repo import Repo
from gears_local.system.files import read_text
from gears_schemas.errors import Json

QUARANTINE_FEATURE = "auto_tester_quarantine"

_LINKABLE = {"lib", "rlib", "dylib", "proc-macro"}
_RESULT = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed", re.M)
_CAPTURED = re.compile(r"^---- .+? stdout ----\n(.*?)(?=^(?:failures|successes):\n    )", re.M | re.S)
_PANIC = re.compile(r"^thread '.*' (?:\(\d+\) )?panicked at (.+):\d+:\d+:\n", re.M)
_BACKTRACE = re.compile(r"^stack backtrace:\n(?: .*\n)*(?:note: Some details .*\n)?", re.M)
_RUNTIME_ABORT = re.compile(r"has overflowed its stack|memory allocation of \d+ bytes failed")
_STANDARD = """
as async await break const continue crate dyn else enum extern false fn for if impl in let loop match mod move
mut pub ref return self Self static struct super trait true type union unsafe use where while bool char str
u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 MAX MIN NaN Option Some None Result Ok Err Vec
String Box Rc Arc Cell RefCell Mutex RwLock Cow Pin HashMap HashSet BTreeMap BTreeSet VecDeque BinaryHeap
Path PathBuf Duration Instant Clone Copy Debug Default Display Drop Eq PartialEq Ord PartialOrd Hash Send
Sync Sized Unpin From Into TryFrom TryInto FromStr AsRef AsMut Borrow Deref DerefMut Iterator IntoIterator
FromIterator Extend Fn FnMut FnOnce Future Error Read Write ToString ToOwned panic assert assert_eq todo
unimplemented unreachable vec format println derive cfg no_std main unwrap expect clone cargo rustc
"""


class Rust(Documented):
    name = "rust"
    suffix = ".rs"
    program = "cargo"
    test_marker = re.compile(r"^\s*#\[(?:\w+::)?test\b", re.M)
    leftovers = ("Cargo.lock",)
    standard_names = frozenset(_STANDARD.split())
    standard_modules = frozenset({"std", "core", "alloc"})

    def discover(self, repo: Repo, problems: list[str]) -> list[Unit]:
        vendored = {parent(path) for path in repo.named(".cargo-checksum.json")}
        manifests = [path for path in repo.named("Cargo.toml") if parent(path) not in vendored]
        if manifests and (advice := shell.missing("cargo")):
            problems.append(advice)
            return []
        units: dict[str, Unit] = {}
        for manifest in manifests:
            if parent(manifest) in units:
                continue
            command = ["cargo", "metadata", "--no-deps", "--format-version", "1"]
            result = shell.run(command, repo.root / parent(manifest))
            if not result.ok:
                problems.append(f"cargo could not read {manifest}: {result.complaint}")
                continue
            workspace = json.loads(result.out)
            root = repo.relative(workspace["workspace_root"])
            for package in workspace["packages"]:
                path = repo.relative(Path(package["manifest_path"]).parent)
                if root and path:
                    units[path] = _crate(repo, package, root, path)
        return list(units.values())

    def sources(self, repo: Repo, unit: Unit) -> list[str]:
        folder = parent(unit.entry) if unit.entry else unit.path
        return [path for path in repo.under(folder, ".rs") if not path.startswith(f"{unit.tests}/")]

    def check(self, repo: Repo, unit: Unit, scratch: Path) -> shell.Finished:
        command = ["cargo", "check", "--color", "never", "-p", unit.name]
        return shell.run(command, repo.root / unit.root, timeout=base.BUILD_SECONDS)

    def test_path(self, unit: Unit, digest: str) -> str:
        return join(unit.tests, f"auto_tester_{digest}.rs")

    def test_command(self, repo: Repo, unit: Unit, path: str) -> list[str]:
        return ["cargo", "test", "-p", unit.name, "--test", PurePosixPath(path).stem]

    def run_test(self, repo: Repo, unit: Unit, path: str, scratch: Path) -> Outcome:
        command, root = [*self.test_command(repo, unit, path), "--color", "never"], repo.root / unit.root
        # Built apart, so that a cold build does not use up the test's own time.
        result = shell.run([*command, "--no-run"], root, timeout=base.BUILD_SECONDS)
        if not result.ok:
            is_compile_error = result.code is not None and "could not compile" in result.err
            return (
                Outcome("compile_error", result.complaint, log=result.err)
                if is_compile_error
                else base.unreported(result)
            )
        env = {"RUST_BACKTRACE": "1", "RUST_TEST_NOCAPTURE": "0"}
        result = shell.run([*command, "--", "--show-output"], root, timeout=base.TEST_SECONDS, env=env)
        log = result.err + result.out
        if result.code is None:
            return base.unreported(result)
        if not (counts := _RESULT.findall(result.out)):
            if signal := re.search(r"\(signal: \d+, (.*)\)", result.err):
                cause = _RUNTIME_ABORT.search(result.err)
                message = f"{cause[0]} ({signal[1]})" if cause else signal[1]
                return Outcome("failed", message, message, bool(cause) or "SIGABRT" not in message, log)
            return base.unreported(result)
        captured = "".join(_CAPTURED.findall(result.out))
        output = _PANIC.sub("", _BACKTRACE.sub("", captured)).strip()
        passed, failed = map(int, counts[-1])
        if not failed:
            return Outcome("passed", output=output, log=log) if passed else _no_test(log)
        if not (panics := list(_PANIC.finditer(captured))):
            return Outcome("failed", output, output, log=log)
        # The last panic is the one that failed the test. Its innermost frame outside std says whose it is.
        rest = captured[panics[-1].end() :]
        frames = [*re.findall(r"^ +at (.+?):\d+(?::\d+)?$", rest, re.M), panics[-1][1]]
        own = next((frame for frame in frames if not re.search(r"^/rustc/|/rustlib/src/", frame)), path)
        outside = PurePosixPath(own).name != PurePosixPath(path).name
        return Outcome("failed", _BACKTRACE.sub("", rest).strip(), output, outside, log)

    def modules(self, repo: Repo, unit: Unit) -> list[str]:
        entry = str(unit.entry)
        code, _ = comments.split(read_text(repo.root / entry), entry)
        names = re.findall(r"(cfg\(test\)\]\s*)?(?:pub(?:\(\w+\))?\s+)?\bmod\s+(?:r#)?(\w+)\s*;", code)
        files = (
            file for for_tests, name in names if not for_tests for file in (f"{name}.rs", f"{name}/mod.rs")
        )
        return sorted({join(parent(entry), file) for file in files} & set(self.sources(repo, unit)))

    def doc_spans(self, source: str) -> list[Span]:
        found: list[Span] = []
        position, header = 0, ""
        for start, end in comments.spans(source, self.suffix):
            header += source[position:start]
            position = end
            if not _only_inner_attributes(header):
                break
            if source.startswith(("//!", "/*!"), start):
                if found and not source[found[-1][1] : start].strip():
                    start = found.pop()[0]
                found.append((start, end))
        return found

    def doc_text(self, written: str) -> str:
        return re.sub(r"^[ \t]*(?://!|/\*!) ?|\s*\*/\Z", "", written, flags=re.M)

    def doc_block(self, prose: str) -> str:
        return "\n".join(f"//! {line}".rstrip() for line in prose.split("\n"))


def quarantine(repo: Repo, unit: Unit, path: str, source: str) -> dict[str, bytes]:
    """The files that add a test which does not compile, behind a feature that is off."""
    import tomlkit

    manifest_path = join(unit.path, "Cargo.toml")
    manifest = tomlkit.parse(read_text(repo.root / manifest_path))
    manifest.setdefault("features", tomlkit.table()).setdefault(QUARANTINE_FEATURE, [])
    gated = f'#![cfg(feature = "{QUARANTINE_FEATURE}")]\n{source}'
    return {manifest_path: tomlkit.dumps(manifest).encode(), path: gated.encode()}


def _no_test(log: str) -> Outcome:
    return Outcome("no_test", "No test ran: the file has none, or it is ignored.", log=log)


def _only_inner_attributes(code: str) -> bool:
    """Whether no item has begun. An attribute that a comment interrupts is still open."""
    rest = re.sub(r'"(?:\\.|[^"\\])*"|\A#!/.*', "", code)
    while (shorter := re.sub(r"\[[^\[\]]*\]", "", rest)) != rest:
        rest = shorter
    return not re.sub(r"#!(?:\[.*)?", "", rest, flags=re.S).strip()


def _crate(repo: Repo, package: Json, root: str, path: str) -> Unit:
    targets = package["targets"]
    libraries = [t for t in targets if {*_LINKABLE, "cdylib", "staticlib"} & set(t["kind"])]
    binaries = sorted((t for t in targets if "bin" in t["kind"]), key=lambda t: t["name"] != package["name"])
    untestable = None
    if not any(_LINKABLE & set(target["kind"]) for target in targets):
        untestable = "It has no host library target for a test to link."
    elif not base.setting(base.read_manifest(repo, join(path, "Cargo.toml"), []), "package.autotests", True):
        untestable = "Its Cargo.toml sets autotests = false, so cargo would not see a new test."
    return Unit(
        name=package["name"],
        kind="crate",
        root=root,
        path=path,
        tests=join(path, "tests"),
        entry=next((repo.relative(target["src_path"]) for target in libraries + binaries), None),
        untestable=untestable,
        dependencies=[dependency["rename"] or dependency["name"] for dependency in package["dependencies"]],
        features=list(package["features"]),
    )
