"""The form of the values of our own tags: words like `name=value`, of characters that every service takes."""

FORMAT = "1"


def read_fields(value: str) -> dict[str, str]:
    """Raises KeyError or ValueError for what this release did not write."""
    fields = dict(word.split("=", 1) for word in value.split())
    if fields["v"] != FORMAT:
        raise ValueError(value)
    return fields


def write_fields(**fields: object) -> str:
    return " ".join(f"{name}={value}" for name, value in {"v": FORMAT, **fields}.items())
