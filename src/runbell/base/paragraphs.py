"""Many texts as one, within a limit."""

_CUT = "… [cut]"


def joined_within(parts: list[str], most_bytes: int) -> str:
    """As paragraphs. Only the longest are cut, so that none crowds out another."""
    room, kept = most_bytes, {}
    for left, part in zip(range(len(parts), 0, -1), sorted(parts, key=len), strict=True):
        share, whole = max(room // left - len(f"{_CUT}\n\n".encode()), 0), part.encode()
        kept[part] = part if len(whole) <= share else whole[:share].decode(errors="ignore") + _CUT
        room -= len(kept[part].encode()) + 2
    return "\n\n".join(kept[part] for part in parts)
