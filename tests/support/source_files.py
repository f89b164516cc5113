import textwrap


def write_source_file(directory, name, text, encoding="utf-8"):
    """Write the indented `text` to the file `name` in `directory`, and return its path."""
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(textwrap.dedent(text).lstrip("\n").encode(encoding))
    return path
