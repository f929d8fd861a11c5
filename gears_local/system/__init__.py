"""What Gears needs of the machine: locks, files, git and the per-user folder."""
