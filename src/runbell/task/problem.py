from runbell.base.errors import BadInput

KeyPath = tuple[str, ...]


class Problem(BadInput):
    """A fault at one key or line of a task. Whoever knows the file puts its name in front."""

    def __init__(self, message: str, key: KeyPath = (), *, line: int | None = None) -> None:
        super().__init__(f"`{'.'.join(key)}`: {message}" if key else message)
        self.message = message
        self.key = key
        self.line = line
