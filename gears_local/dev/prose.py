"""Small pieces of text handling that the workflows share."""


def squeeze(text: str) -> str:
    return " ".join(text.split())


def source_text(data: bytes) -> str:
    """A source file for searching only, so a stray byte in it does no harm."""
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
