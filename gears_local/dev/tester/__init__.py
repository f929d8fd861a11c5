"""The tester: a model proposes edge-case tests, and only failures that pass the rubric count as bugs."""
