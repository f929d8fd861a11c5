import json
import subprocess

from gears_local.store.verify import verify
from gears_schemas.op import stored


def tally(result):
    return result["created"], result["updated"], result["unchanged"]


def all_cards(workspace):
    return workspace.list_cards(all=True, limit=0)["cards"]


def digest(workspace):
    with workspace.replica.read():
        _, found, faults = verify(workspace.replica)
    assert faults == []
    return found


def meet(one, other):
    """Each takes in the other's ops, as through a server."""
    for _ in range(2):
        for giver, taker in ((one, other), (other, one)):
            ops = [stored(*raw) for page in giver.replica.log.pages() for _, *raw in page]
            with taker.transaction() as ctx:
                ctx.replica.receive(ops)
    assert digest(one) == digest(other)


def gears(folder, *args):
    done = subprocess.run(["gears", *map(str, args)], cwd=folder, capture_output=True, text=True, check=False)
    return done.returncode, json.loads(done.stdout) if "--json" in args else done.stdout + done.stderr


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
