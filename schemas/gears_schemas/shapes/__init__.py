"""Shapes: the rules that cards, desk items and artifacts must meet, as JSON Schema.

Every write imports this package, so PyYAML and the validator are loaded only where they are needed.
"""

from gears_schemas.shapes.built_in import SHAPE_NAMES, in_force, layers
from gears_schemas.shapes.check import problems
from gears_schemas.shapes.documents import artifact_document
from gears_schemas.shapes.overrides import parse_shape

__all__ = ["SHAPE_NAMES", "artifact_document", "in_force", "layers", "parse_shape", "problems"]
