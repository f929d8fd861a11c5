"""Playing a range of seeds, with counts."""

import time
from collections import Counter

from tests.sim.history import draw, play, report
from tests.sim.seams import Stage
from tests.sim.witness import Broken


def simulate(seeds, say=print, every=1000):
    """Gives the counts. Each failure is told with its shrunk history, and the run goes on."""
    counts, start = Counter(histories=0, failures=0), time.process_time()
    with Stage() as stage:
        for seed in seeds:
            history = draw(seed)
            try:
                counts.update(play(stage, history).counts)
            except Broken as broken:
                counts["failures"] += 1
                say(report(stage, seed, broken))
            counts["histories"] += 1
            counts.update(f"histories with {feature}" for feature in history.features)
            if counts["histories"] % every == 0 or seed == seeds[-1]:
                totals = ", ".join(f"{counts[name]:,} {name}" for name in ("histories", "failures", "steps"))
                faults = sum(count for name, count in counts.items() if name.startswith("fault: "))
                say(
                    f"Seeds {seeds[0]} to {seed}: {totals}, {faults:,} faults, "
                    f"{counts['acknowledged writes']:,} acknowledged writes, {time.process_time() - start:.0f} s of CPU"
                )
    return counts


def first_failure(seeds):
    with Stage() as stage:
        for seed in seeds:
            try:
                play(stage, draw(seed))
            except Broken as broken:
                return seed, broken.check
    return None


def tell(seed):
    """Every step of one history, and the digest of the server's log as it ends."""
    story = []
    with Stage() as stage:
        try:
            ending = f"All promises hold. The log's digest is {play(stage, draw(seed), story).fingerprint()}."
        except Broken as broken:
            return False, report(stage, seed, broken)
    return True, "\n".join([*story, ending])
