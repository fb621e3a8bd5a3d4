"""Reads layout files, for tests that need the offsets which real dumps have proved."""

from .program import ROOT


def parse(text, entries=None):
    """Keys and their numbers. It follows `inherit`, and knows no `shift`."""
    entries = {} if entries is None else entries
    for words in filter(None, (line.split("#")[0].split() for line in text.splitlines())):
        if words[0] == "inherit":
            parse((ROOT / "analyzer/layout/data" / f"{words[1]}.layout").read_text(), entries)
        elif words[1] == "none":
            entries.pop(words[0], None)
        elif words[0] not in ("format", "platform"):
            entries[words[0]] = int(words[1], 0)
    return entries


def known_layout(version):
    return parse(f"inherit {version.split('.')[0]}-linux-x64")
