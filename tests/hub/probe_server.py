"""A small MCP server on stdio that misbehaves on request. It appends what it receives to the file argv[1]."""

import json
import os
import sys

PAGES = {None: (["pid", "hang", "crash"], "2"), "2": (["mirror", "refuse", "grow"], None)}


def answer(method, params):
    """The result of a request, an error's message, or None for silence."""
    if "STATELESS" in os.environ and method in ("initialize", "server/discover"):
        offer = {"supportedVersions": ["2026-07-28"], "capabilities": {}, "ttlMs": 0, "cacheScope": "public"}
        return "no handshake here" if method == "initialize" else offer
    if method == "initialize":
        info = {"name": "probe", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        names, cursor = PAGES[params.get("cursor")]
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
        return {"tools": tools} | ({"nextCursor": cursor} if cursor else {})
    if method != "tools/call":
        return {}
    match params["name"]:
        case "pid":
            return {"content": [{"type": "text", "text": str(os.getpid())}]}
        case "mirror":
            return {"content": [], "structuredContent": params["arguments"]}
        case "crash":
            sys.exit(f"crashed with {os.environ.get('PROBE')}")
        case "grow":
            PAGES["2"][0].append("grown")
            send({"method": "notifications/tools/list_changed"})
            return {"content": []}
        case "hang":
            return None
    return f"no way, {os.environ.get('PROBE')}"


def send(message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


if __name__ == "__main__":
    stamp = {"resultType": "complete"} if "STATELESS" in os.environ else {}
    for line in sys.stdin:
        with open(sys.argv[1], "a") as log:
            log.write(json.dumps(json.loads(line) | {"pid": os.getpid()}) + "\n")
        request = json.loads(line)
        if "id" in request and (result := answer(request["method"], request.get("params") or {})) is not None:
            error = {"error": {"code": -32602, "message": result}}
            send({"id": request["id"]} | (error if isinstance(result, str) else {"result": result | stamp}))
