"""Every stated limit of the record and the wire. `docs/limits.md` lists the same numbers."""

KB = 1024
MB = 1024 * KB

OP_BYTES = 512 * KB
TEXT_BYTES = 200 * KB  # one text given to a verb
TITLE_CHARS = 500
NAME_BYTES = 200  # an artifact's name
LABEL_CHARS = 64  # an agent, project or workspace name
NESTING = 32  # levels of JSON or YAML
YAML_BYTES = 1 * MB
CHUNK_BYTES = 256 * KB
ARTIFACT_BYTES = 50 * MB
BATCH_BYTES = 256 * MB
SHARE_BYTES = 8 * MB  # a hub definition, as JSON
QUERY_SECONDS = 10

PAGE_BYTES = 900 * 1000  # compressed; proxies cut at 1 MB
PAGE_PLAIN_BYTES = 8 * MB  # the same page, unpacked
PAGE_OPS = 5000
REQUEST_BYTES = 1 * MB  # any other request to the server
MCP_REQUEST_BYTES = 70 * MB  # with a token: the largest artifact, in base64
OAUTH_FIELD_CHARS = 1500  # a client's id, which holds its redirect URIs
WEBHOOK_BYTES = 25 * MB

LOGIN_FAILURES = 10  # per account and address, within the window
LOGIN_WINDOW_SECONDS = 300
STREAMS_PER_TENANT = 1000
OPEN_TENANTS = 256  # on one node, unless `serve --open-tenants` says otherwise
LOCK_WAIT_SECONDS = 60
