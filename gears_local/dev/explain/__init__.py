"""The explainer: a model tells a change as one story, and every excerpt is checked against its source."""
