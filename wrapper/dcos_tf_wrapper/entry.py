"""Finds where an unpacked job starts, and how, by reading its source. Nothing is imported."""

from __future__ import annotations

import ast
import difflib
import re
import warnings
from pathlib import Path

from . import coldstart
from .errors import Unusable
from .protocol import Entry

PARAMETERS = ("server", "log_dir", "context")


def locate(code: Path, job_path: str, job_name: str, kind: str) -> Entry:
    """`kind` is auto, function or script."""
    root, file, module = _find(code, job_path, job_name)
    folder, shown = root / job_path, file.relative_to(code).as_posix()
    tree = _parse(file)
    parameters, positional = _signature(file, tree) if kind != "script" else (None, False)
    if kind == "function" and parameters is None:
        parameters, positional = _forced_signature(tree, shown)
    if parameters is None and tree and _main_of(tree) and not _calls_main(tree):
        raise Unusable(
            f"nothing would call main in {shown}: "
            + ("" if kind == "script" else "give it the parameters (server, log_dir, context), or ")
            + 'call it under `if __name__ == "__main__":`'
        )
    return Entry(
        root=root.relative_to(code).as_posix(),
        path=folder.relative_to(code).as_posix(),
        module=module,
        file=shown,
        parameters=parameters,
        positional=positional,
        cold=coldstart.reason(file, folder, _parse),
    )


def roots(code: Path) -> list[Path]:
    """Where paths inside the job may start: at its top, or in the one folder that it holds."""
    top = list(code.iterdir())
    return [code, top[0]] if len(top) == 1 and top[0].is_dir() else [code]


def _find(code: Path, job_path: str, job_name: str) -> tuple[Path, Path, str]:
    for root in roots(code):
        folder = root / job_path
        if job_name:
            stem = folder.joinpath(*job_name.split("."))
            for file in (folder / f"{job_name}.py", Path(f"{stem}.py"), stem / "__init__.py"):
                if file.is_file():
                    flat = file.parent == folder
                    return root, file, job_name.replace(".", "_") if flat else job_name
        else:
            files = [file for file in folder.glob("*.py") if file.name != "__init__.py"]
            if len(files) == 1:
                return root, files[0], files[0].stem.replace(".", "_")
    raise Unusable(_not_found(code, job_path, job_name))


def _not_found(code: Path, job_path: str, job_name: str) -> str:
    files = sorted(file.relative_to(code) for file in code.rglob("*.py"))
    if not files:
        return "the job holds no Python file"
    stem = job_name.rpartition(".")[2]
    close = difflib.get_close_matches(stem.lower(), {f.stem.lower() for f in files}, n=3)
    found = [f for f in files if f.stem == stem] or [f for f in files if f.stem.lower() in close]
    where = f"job_path {job_path!r}" if job_path else "the top of the job"
    problem = f"there is no {job_name}.py in {where}" if job_name else "job_name is needed"
    lines = [f"{problem}; the job has:"]
    for file in (found or files)[:10]:
        folder = "" if file.parent == Path() else file.parent.as_posix()
        lines.append(f'  {file.as_posix()}: "job_path": "{folder}", "job_name": "{file.stem}"')
    if len(found or files) > 10:
        lines.append(f"  and {len(found or files) - 10} more")
    return "\n".join(lines)


def _parse(file: Path) -> ast.Module | None:
    """None if this Python cannot read it. The task's Python may be another, and has the say."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError):
        return None


def _signature(file: Path, tree: ast.Module | None) -> tuple[list[str] | None, bool]:
    if tree is None:
        header = re.search(rb"^def main\(.*?\)[^:\n]*:", file.read_bytes(), re.M | re.S)
        try:
            tree = ast.parse(header[0] + b" pass" if header else b"")
        except (SyntaxError, ValueError):
            return None, False
    main = _main_of(tree)
    if main is None:
        return None, False
    by_position = [arg.arg for arg in getattr(main.args, "posonlyargs", []) + main.args.args]
    required = by_position[: len(by_position) - len(main.args.defaults)]
    keywords = zip(main.args.kwonlyargs, main.args.kw_defaults)
    required += [arg.arg for arg, default in keywords if default is None]
    named = [arg.arg for arg in main.args.args + main.args.kwonlyargs if arg.arg in PARAMETERS]
    if set(required) <= set(named) and named and (len(by_position) != 3 or len(required) < 3):
        return named, False
    if set(named) == set(PARAMETERS) == set(required):
        return named, False
    # Three other names are the same three values, unless the module calls its `main` itself.
    if len(by_position) == len(required) == 3 and (named or not _calls_main(tree)):
        return list(PARAMETERS), True
    return None, False


def _forced_signature(tree: ast.Module | None, shown: str) -> tuple[list[str], bool]:
    """With `entry: function`, `main` may be imported or assigned, or take nothing."""
    main = _main_of(tree) if tree else None
    if main is None:
        if tree and "main" not in _names(tree):
            raise Unusable(f"entry is 'function', but {shown} has no main")
        return list(PARAMETERS), True
    if main.args.vararg or len(main.args.args) == 3:
        return list(PARAMETERS), True
    if len(main.args.args) > len(main.args.defaults):
        raise Unusable(f"main in {shown} may take only {', '.join(PARAMETERS)}")
    return [], False


def _main_of(tree: ast.Module) -> ast.FunctionDef | None:
    found = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == "main"]
    return found[-1] if found else None


def _names(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    return imported | {node.id for node in nodes if isinstance(node, ast.Name)}


def _calls_main(tree: ast.Module) -> bool:
    """Whether running the module could reach `main`: by name, or by a runner that looks it up."""
    functions = {n.name: n for n in tree.body if isinstance(n, (ast.FunctionDef, ast.ClassDef))}
    waiting = [node for node in tree.body if node not in functions.values()]
    if functions["main"].decorator_list and any(isinstance(node, ast.If) for node in waiting):
        return True  # A decorator may have registered it as a command.
    while waiting:
        statement = waiting.pop()
        for node in ast.walk(statement):
            if isinstance(node, ast.Call) and _is_runner(node.func):
                return True
        for name in _names(statement):
            if name == "main":
                return True
            if name in functions:
                waiting.append(functions.pop(name))
    return False


def _is_runner(function: ast.expr) -> bool:
    """`tf.app.run()` and `fire.Fire()` find `main` by themselves."""
    name = getattr(function, "attr", getattr(function, "id", ""))
    owner = getattr(function, "value", None)
    owner_name = getattr(owner, "attr", getattr(owner, "id", ""))
    return name == "Fire" or (name == "run" and owner_name == "app")
