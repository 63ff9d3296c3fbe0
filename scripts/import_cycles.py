"""Fails if source files of a crate import each other in a cycle.

    scripts/python scripts/import_cycles.py [CRATE...]

A crate is a folder's name in crates/, or a path. Without any, every crate is checked.

A file imports the files that define the items which it names, in a `use` or in a path such as
`crate::a::B` or `child::f`. Names are followed through re-exports and globs. A `mod` line is no
import, nor is a `pub use` of a name that its file does not use. Code under `#[cfg(test)]` is left
out. A method call is no path, so it imports nothing.
"""

import re
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

CRATES = Path(__file__).resolve().parent.parent / "crates"

TOKEN = re.compile(
    r"""
      (?P<ignored> //[^\n]* | /\*.*?\*/
        | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes) | [bc]?"(?:\\.|[^"\\])*"
        | b?'(?:\\.[^']*|[^'\\])' | '\w+ )
    | (?:r\#)?\w+ | :: | \.\.=? | \S
    """,
    re.VERBOSE | re.DOTALL,
)
DEFINITIONS = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}
CLOSING = {"(": ")", "[": "]", "{": "}"}
TEST_ONLY = ["#", "[", "cfg", "(", "test", ")", "]"]

Names = tuple[str, ...]


@dataclass(eq=False)
class Module:
    file: Path
    parent: "Module | None"
    children: dict[str, "Module"] = field(default_factory=dict)
    definitions: set[str] = field(default_factory=set)
    # The path behind each name that a `use` brings in.
    aliases: dict[str, Names] = field(default_factory=dict)
    globs: list[Names] = field(default_factory=list)
    # Every path that the module's code or a private `use` names.
    references: set[Names] = field(default_factory=set)

    def root(self) -> "Module":
        return self.parent.root() if self.parent else self

    def walk(self) -> Iterator["Module"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


@dataclass(frozen=True)
class Item:
    file: Path
    name: str


def tokenize(file: Path) -> list[str]:
    return [match[0] for match in TOKEN.finditer(file.read_text()) if not match["ignored"]]


def is_name(token: str) -> bool:
    return token.removeprefix("r#").isidentifier()


def after_group(tokens: list[str], start: int) -> int:
    """The index after the bracket that closes the one at `start`."""
    index = start + 1
    while tokens[index] != CLOSING[tokens[start]]:
        index = after_group(tokens, index) if tokens[index] in CLOSING else index + 1
    return index + 1


def after_item(tokens: list[str], index: int) -> int:
    """The index after the item, statement or field that starts at `index`."""
    is_item = False
    while index < len(tokens) and tokens[index] not in CLOSING.values():
        token = tokens[index]
        is_item |= token in DEFINITIONS or token == "impl"
        index = after_group(tokens, index) if token in CLOSING else index + 1
        if token in ("{", ";") or (token == "," and not is_item):
            break
    return index


def use_tree(tokens: deque[str], path: Names = ()) -> Iterator[tuple[Names, str]]:
    """Each path in a `use`, with the name that it is given, which is `*` for a glob."""
    while True:
        token = tokens.popleft()
        if token == "{":
            while tokens[0] != "}":
                yield from use_tree(tokens, path)
                if tokens[0] == ",":
                    tokens.popleft()
            tokens.popleft()
            return
        if token == "*":
            yield path, "*"
            return
        if token != "::" and (token != "self" or not path):
            path += (token,)
        if token != "::" and tokens[0] != "::":
            break
    name = path[-1]
    if tokens[0] == "as":
        tokens.popleft()
        name = tokens.popleft()
    yield path, name


def is_public(tokens: list[str], keyword: int) -> bool:
    """Whether `pub` or `pub(...)` comes before the keyword at that index."""
    return keyword > 0 and tokens[keyword - 1] in ("pub", ")")


def read_use(module: Module, tokens: list[str], start: int) -> int:
    end = tokens.index(";", start) + 1
    for path, name in use_tree(deque(tokens[start + 1 : end])):
        if name == "*":
            module.globs.append(path)
        else:
            module.aliases[name] = path
        if not is_public(tokens, start):
            module.references.add(path)
    return end


def read_mod(module: Module, tokens: list[str], start: int, folder: Path) -> int:
    name = tokens[start + 1].removeprefix("r#")
    if tokens[start + 2] == "{":
        end = after_group(tokens, start + 2)
        file, body = module.file, tokens[start + 3 : end - 1]
    else:
        end = start + 3
        file = folder / f"{name}.rs"
        if not file.exists():
            file = folder / name / "mod.rs"
        body = tokenize(file)
    module.children[tokens[start + 1]] = read_module(Module(file, module), body, folder / name)
    return end


def read_path(module: Module, tokens: list[str], start: int) -> int:
    end = start + 1
    while tokens[end : end + 1] == ["::"] and is_name(tokens[end + 1]):
        end += 2
    path = tuple(tokens[start:end:2])
    is_member = start > 0 and tokens[start - 1] in (".", "::", "fn")
    is_label = len(path) == 1 and tokens[end : end + 1] == [":"]
    if not is_member and not is_label:
        module.references.add(path)
    return end


def read_module(module: Module, tokens: list[str], folder: Path) -> Module:
    """Fills `module` from its tokens. The files of its children are in `folder`."""
    index = depth = 0
    while index < len(tokens):
        token = tokens[index]
        following = tokens[index + 1] if index + 1 < len(tokens) else ""
        if tokens[index : index + len(TEST_ONLY)] == TEST_ONLY:
            index = after_item(tokens, index)
        elif token == "pub" and following == "(":
            index = after_group(tokens, index + 1)
        elif token == "use" and following != "<":
            index = read_use(module, tokens, index)
        elif token == "mod" and is_name(following):
            index = read_mod(module, tokens, index, folder)
        elif token in DEFINITIONS and depth == 0:
            module.definitions.add(following)
            index += 1
        elif token == "macro_rules":
            module.definitions.add(tokens[index + 2])
            index += 3
        elif is_name(token):
            index = read_path(module, tokens, index)
        else:
            depth += (token in CLOSING) - (token in CLOSING.values())
            index += 1
    return module


Target = Module | Item | None
Seen = frozenset[tuple[Module, str]]


def look_up(module: Module, name: str, seen: Seen) -> Target:
    """What `name` means in `module`. `None` if this crate does not visibly define it."""
    if name in module.children:
        return module.children[name]
    if name in module.definitions:
        return Item(module.file, name)
    if (module, name) in seen:
        return None
    seen |= {(module, name)}
    if name in module.aliases:
        return resolve(module, module.aliases[name], seen)
    for glob in module.globs:
        source = resolve(module, glob, seen | {(module, glob[0])})
        if isinstance(source, Module) and (found := look_up(source, name, seen)):
            return found
    return None


def resolve(module: Module, path: Names, seen: Seen = frozenset()) -> Target:
    target: Target = module
    for position, name in enumerate(path):
        if not isinstance(target, Module):
            break
        if name == "crate":
            target = target.root()
        elif name == "super":
            target = target.parent
        elif name != "self":
            found = look_up(target, name, seen)
            is_last = position == len(path) - 1
            if isinstance(found, Module) and is_last and name in target.aliases:
                # A function that is re-exported from the module of the same name.
                found = look_up(found, name, seen) or found
            if found is None and position > 0 and name not in target.aliases:
                # The path compiles, so a macro defines the item there.
                found = Item(target.file, name)
            target = found
    return target


def imports(crate: Path) -> dict[Path, dict[Path, str]]:
    """For each file, the files that it imports, each with one of the names that it takes."""
    roots = [file for file in (crate / "src/lib.rs", crate / "src/main.rs") if file.exists()]
    if not roots:
        sys.exit(f"{crate} has no src/lib.rs or src/main.rs")
    graph: dict[Path, dict[Path, str]] = {}
    for root in roots:
        for module in read_module(Module(root, None), tokenize(root), root.parent).walk():
            imported = graph.setdefault(module.file, {})
            for path in sorted(module.references):
                item = resolve(module, path)
                if isinstance(item, Item) and item.file != module.file:
                    imported.setdefault(item.file, item.name)
    return graph


def shortest_cycle(graph: dict[Path, dict[Path, str]], start: Path) -> list[Path] | None:
    routes, visited = deque([[start]]), {start}
    while routes:
        route = routes.popleft()
        for file in graph[route[-1]]:
            if file == start:
                return route
            if file not in visited:
                visited.add(file)
                routes.append([*route, file])
    return None


def cycles(crate: Path) -> Iterator[str]:
    """Describes enough cycles to name every file that is part of one."""
    graph = imports(crate)
    reported: set[Path] = set()
    for start in sorted(graph):
        if start not in reported and (cycle := shortest_cycle(graph, start)):
            reported.update(cycle)
            lines = [f"Import cycle in {crate.name}:"]
            for file, imported in zip(cycle, [*cycle[1:], start], strict=True):
                user, owner = file.relative_to(crate), imported.relative_to(crate)
                lines.append(f"  {user} uses {graph[file][imported]} from {owner}")
            yield "\n".join(lines)


def main() -> int:
    crates = [CRATES / name for name in sys.argv[1:]] or sorted(CRATES.iterdir())
    found = [cycle for crate in crates for cycle in cycles(crate)]
    for cycle in found:
        print(cycle)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
