"""The pure core of Gears: ops, folds, shapes and the wire. No I/O, clock or randomness."""
