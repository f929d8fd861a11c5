"""Gears timed beside its peers. `scripts/bench --help` lists the parts."""
