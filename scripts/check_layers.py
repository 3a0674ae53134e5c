"""Rejects an #include that points from a lower layer of the C code to a higher one."""

import re
import sys
from pathlib import Path
from typing import Iterator, Optional

CORE = ("replident", "rowfilter", "columnlist")

# Lowest first. A file may include its own layer and those before it.
LAYERS = ["base", "lookup", "expr", "masks", "rules", "feeds", "core", "format", "stats",
          "plan", "related", "advice", "ddl", "pipeline", "prefilter", "resync", "sqlfuncs",
          "filterdecode"]

# Layers that may include less than that, besides themselves.
RESTRICTED = {"format": ["base", "lookup"],
              "filterdecode": LAYERS[:LAYERS.index("sqlfuncs")]}


def layer_of(path: Path) -> Optional[str]:
    """The layer of a file, by its path from the project's root."""
    if len(path.parts) == 1:
        name = "core" if path.stem in CORE else path.stem
    else:
        name = path.parts[1]
    return name if name in LAYERS else None


def included_files(root: Path, path: Path) -> Iterator[tuple[int, Path]]:
    """The project's headers that a file includes, each with its line's number."""
    for number, line in enumerate((root / path).read_text().splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*["<](.*)[">]', line):
            for folder in (root / path).parent, root, root / "src":
                if (header := folder / match[1]).is_file():
                    yield number, header.resolve().relative_to(root)
                    break


def violations(root: Path) -> Iterator[str]:
    """A message for each file that is in no layer, and each include that points upwards."""
    for file in sorted([*root.glob("*.[ch]"), *root.glob("src/**/*.[ch]")]):
        path = file.relative_to(root)
        layer = layer_of(path)
        if layer is None:
            yield f"{path}: is in none of the layers {', '.join(LAYERS)}"
            continue
        allowed = [layer, *RESTRICTED.get(layer, LAYERS[:LAYERS.index(layer)])]
        for number, header in included_files(root, path):
            if layer_of(header) not in allowed:
                yield f"{path}:{number}: layer {layer} must not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]).resolve())) or None)
