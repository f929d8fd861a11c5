"""Moving in and out: readers turn other tools' files into records, which are then written as ops."""
