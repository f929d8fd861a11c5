"""Where a workspace keeps things, and which workspace a folder belongs to."""

import os
from pathlib import Path

from gears_local.system.git import Checkout, git
from gears_schemas.errors import GearsError

BINDING_FILE = ".gears.yaml"
_DATABASE = ".gears/.gearbox/replica.db"


class Place:
    """`root` holds `.gears/`. `start` is where the caller stands, as that would be in the main checkout."""

    def __init__(self, root: Path, start: Path, checkout: Checkout | None) -> None:
        self.root = root
        self.start = start
        self.checkout = checkout
        self.gears = root / ".gears"
        self.gearbox = self.gears / ".gearbox"
        self.database = root / _DATABASE
        self.artifacts = self.gears / "artifacts"

    def project_setting(self, folder: Path) -> str:
        """The replica's setting that names the project bound to this folder."""
        return f"project {os.path.relpath(folder, self.root)}"

    def create(self) -> None:
        """The folders, shielded from git: `git clean -fdx` leaves alone what looks like a repository."""
        self.refuse_if_cloned()
        for folder in (self.gearbox / ".git/objects", self.gearbox / ".git/refs", self.artifacts):
            folder.mkdir(parents=True, exist_ok=True)
        self.gearbox.chmod(0o700)
        for path, text in (
            (self.gearbox / ".git/HEAD", "ref: refs/heads/main\n"),
            (self.gears / ".gitignore", "*\n"),
        ):
            if not path.exists():
                path.write_text(text)

    def refuse_if_cloned(self) -> None:
        """A stranger's replica would push its ops with this device's token, and a link would lead writes away.

        Git never checks out a `.git`, so a gearbox that has one was made by `create`.
        """
        if os.path.exists(f"{self.gearbox}/.git/HEAD"):
            return
        for line in (git(self.root, "ls-files", "-sz", "--", ":(icase).gears") or "").split("\0"):
            name = line.partition("\t")[2]
            is_link = name and not line.startswith("100") and not name.startswith(".gears/artifacts/")
            if is_link or name.lower() == _DATABASE:
                raise GearsError(
                    "cloned_replica",
                    f"{self.root / name} came with the repository, and Gears trusts only a replica and folders "
                    "that it made. Remove it with `git rm`, then run `gears init`.",
                )


def standing_at(folder: str | Path) -> tuple[Path, Checkout | None]:
    """A folder of a git worktree counts as the same folder of the main checkout."""
    start = Path(os.path.realpath(folder))
    checkout = Checkout.around(start)
    if checkout and checkout.main != checkout.top:
        start = checkout.main / start.relative_to(checkout.top)
    return start, checkout


def find_place(folder: str | Path) -> Place | None:
    start, checkout = standing_at(folder)
    for above in (start, *start.parents):
        if os.path.exists(database := f"{above}/{_DATABASE}"):
            # A project that lies away from its root has a link here.
            linked = os.path.islink(os.path.dirname(database))
            Place(above, start, checkout).refuse_if_cloned()
            return Place(Path(os.path.realpath(database)).parents[2] if linked else above, start, checkout)
    return None


def project_folder(folder: str | Path) -> Path:
    """What `init` binds: the repository, or with none (a home folder under git is none) the folder itself."""
    start, checkout = standing_at(folder)
    return checkout.main if checkout and checkout.main != Path.home().resolve() else start


def committed_folder(top: Path, checkout: Checkout | None) -> Path:
    """Where a project's committed files are: a bare repository has them in its worktrees alone."""
    if checkout and checkout.main == top != checkout.top and not (top / BINDING_FILE).exists():
        is_bare = checkout.common_dir.name != ".git"
        if is_bare or (checkout.top / BINDING_FILE).exists():
            return checkout.top
    return top


def leads_away(path: Path) -> bool:
    """Whether this is a link out of its folder's own files. A cloned repository can hold one to anywhere."""
    target, folder = Path(os.path.realpath(path)), Path(os.path.realpath(path.parent))
    return not target.is_relative_to(folder) or ".git" in map(str.lower, target.relative_to(folder).parts)
