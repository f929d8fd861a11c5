"""The list of skills, as the command line and `serve` both give it."""

from gears_local.hub.catalog import Catalog
from gears_local.hub.skills import Skill
from gears_schemas.errors import Json


def list_skills(catalog: Catalog, requested: frozenset[str] = frozenset()) -> Json:
    def row(skill: Skill) -> Json:
        core = catalog.is_core(skill)
        return {
            "name": skill.name,
            "description": skill.description,
            "scope": skill.layer,
            "status": "active" if core or skill.name in requested else "available",
            "core": core,
            "category": skill.category,
            "version": skill.version,
            "servers": list(skill.bindings),
        } | ({"instructions": skill.text} if core else {})

    return {
        "skills": [row(skill) for skill in catalog.skills],
        "broken": [
            {"name": skill.name, "scope": skill.layer, "cause": skill.broken, "repair": catalog.repair(skill)}
            for skill in catalog.broken
        ],
    }


def compact_rows(listing: Json) -> list[Json]:
    broken = (row | {"description": row["cause"], "status": "broken"} for row in listing["broken"])
    rows = (*listing["skills"], *broken)
    return [{key: row[key] for key in ("name", "description", "scope", "status")} for row in rows]


def render_skills(listing: Json) -> str:
    lines = []
    for row in listing["skills"]:
        if row["core"]:
            marker = f"LEVEL-0 SKILL: {row['name']} ==="
            lines += [f"=== BEGIN {marker}", row["instructions"].strip(), f"=== END {marker}", ""]
    lines.append("Skills:" if listing["skills"] else "No skills are available here.")
    for row in listing["skills"]:
        tags = ["level-0"] * row["core"] + ["active"] * (row["status"] == "active")
        tags += [row["scope"]] * (row["scope"] in ("project", "shared"))
        label = " ".join([row["name"], *(f"[{tag}]" for tag in tags)])
        lines.append(f"  {label} - {row['description']}" if row["description"] else f"  {label}")
    if listing["broken"]:
        lines += ["", "Broken:"]
        lines += (f"  {r['name']} - {r['cause']} To drop it: {r['repair']}" for r in listing["broken"])
    return "\n".join(lines)


def bundle_paths(skill: Skill) -> Json:
    return {"path": str(skill.path), "resolved_path": str(skill.path.resolve())} if skill.path else {}


def render_instructions(skill: Skill) -> str:
    """The skill's text, and where the files that it mentions are."""
    lines = [skill.text.strip()]
    if paths := bundle_paths(skill):
        lines += ["", "---", f"Registered at: {paths['path']}"]
        lines.append(f"Relative paths in this skill start from: {paths['resolved_path']}")
    return "\n".join(lines)
