"""Gives MkDocs the pages that are not in docs/: the two references, and those in the repository's root."""

import ast
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import flowscore as fs
from flowscore.cli.parser import COMMANDS, parser_of

IN_ROOT = {"index.md": "README.md", "changelog.md": "CHANGELOG.md", "contributing.md": "CONTRIBUTING.md"}


def commands() -> str:
    for module in ("files", "models", "reporting", "scoring"):
        import_module(f"flowscore.cli.{module}")
    sections = (f"## {name}\n\n```text\n{plain_help(name)}```" for name in sorted(COMMANDS))
    return "\n\n".join(["# Commands", *sections])


def plain_help(command: str) -> str:
    """Without the colours that argparse adds on a terminal."""
    parser = parser_of(command)
    parser.color = False
    return parser.format_help()


def entry(name: str, value: Any, level: str) -> list[str]:
    """Its heading, parameters and docstring, then those of a class's public members."""
    call = ""
    if callable(value) and not (inspect.isclass(value) and issubclass(value, BaseException)):
        given = (one.replace(annotation=one.empty) for one in inspect.signature(value).parameters.values())
        call = f"```python\n{name}{inspect.Signature([one for one in given if one.name != 'self'])}\n```"
    blocks = [f"{level} {name}", call, f"```text\n{inspect.getdoc(value)}\n```" if inspect.getdoc(value) else ""]
    for member, one in inspect.getmembers(value) if inspect.isclass(value) else ():
        source = getattr(one, "fget", None) or getattr(one, "func", one)
        if not member.startswith("_") and inspect.isroutine(source) and (source.__doc__ or "").strip():
            blocks += (
                entry(f"{name}.{member}", one, "###") if "flowscore" in str(getattr(source, "__module__", "")) else []
            )
    return list(filter(None, blocks))


def torch_entries() -> Iterator[str]:
    """Read from the source, so that building the site needs no PyTorch."""
    for module in ("network", "metric"):
        source = Path(fs.__file__).with_name("torch") / f"{module}.py"
        for kind in ast.parse(source.read_text(encoding="utf-8")).body:
            if isinstance(kind, ast.ClassDef) and not kind.name.startswith("_"):
                yield f"## torch.{kind.name}\n\n```text\n{ast.get_docstring(kind)}\n```"
                for method in (one for one in kind.body if isinstance(one, ast.FunctionDef)):
                    if method.name == "__init__" or (method.name[0] != "_" and ast.get_docstring(method)):
                        name = f"{kind.name}.{method.name}".removesuffix(".__init__")
                        yield f"```python\n{name}({ast.unparse(method.args).removeprefix('self').lstrip(', ')})\n```"
                        yield ast.get_docstring(method) or ""


def api() -> str:
    public = {name: getattr(fs, name) for name in sorted(fs.__all__, key=str.lower)}
    blocks = (block for name, value in public.items() if callable(value) for block in entry(name, value, "##"))
    return "\n\n".join(["# Python API", "These are the names in `flowscore`.", *blocks, *torch_entries()])


def on_files(files: Files, config: Any) -> Files:
    root = Path(config.config_file_path).parent
    pages = {page: (root / name).read_text(encoding="utf-8") for page, name in IN_ROOT.items()}
    pages |= {f"examples/{path.name}": path.read_text(encoding="utf-8") for path in root.glob("examples/*.py")}
    for page, text in {**pages, "commands.md": commands(), "api.md": api()}.items():
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Links are written for the repository, where those three pages lie a folder above the others."""
    for page, name in IN_ROOT.items():
        markdown = re.sub(rf"\]\((\.\./)?{name}", f"]({page}", markdown)
    return markdown.replace("](docs/", "](").replace("](../examples/", "](examples/")
