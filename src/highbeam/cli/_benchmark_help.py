"""`COMMAND BENCHMARK --help`: the benchmark's inputs and settings, after the usual options."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from typer.core import TyperCommand

if TYPE_CHECKING:
    from highbeam.schemas.settings import Settings

_NAMED = "highbeam.benchmark"
_LONGEST_DEFAULT = 50
_HOW_TO_SET = (
    "Give each as --set KEY=VALUE, or several in a --config file. A value is YAML, so quote a list "
    "or a mapping: --set 'KEY=[1, 2]'. To change one entry of a mapping, write KEY.ENTRY=VALUE."
)


class BenchmarkCommand(TyperCommand):
    """A command whose help also describes the benchmark that its arguments name."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # The help is printed before any argument is read, so a lenient first pass finds the name.
        if "--help" in args and not ctx.resilient_parsing:
            lenient = self.make_context(ctx.info_name, list(args), resilient_parsing=True)
            ctx.meta[_NAMED] = lenient.params.get("benchmark")
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if not isinstance(name := ctx.meta.get(_NAMED), str):
            formatter.write_paragraph()
            formatter.write_text(
                f"For a benchmark's inputs and settings, run `{ctx.command_path} BENCHMARK --help`."
            )
            return
        from highbeam.protocols.catalogue import find_benchmark

        benchmark = find_benchmark(name)
        if inputs := [(f"--{flag}", text) for flag, text in benchmark.input_help.items()]:
            with formatter.section(f"Inputs of {name} ({benchmark.title})"):
                formatter.write_dl(inputs)
        with formatter.section(f"Settings of {name}"):
            formatter.write_text(_HOW_TO_SET)
            formatter.write_paragraph()
            formatter.write_dl(list(_describe_settings(benchmark.Settings)))


def _describe_settings(model: "type[Settings]") -> Iterator[tuple[str, str]]:
    """Each setting's key and help. Those that a subclass adds come before those that it inherits.

    A setting that is declared again without a docstring keeps its parent's.
    """
    depths: dict[str, int] = {}
    docstrings: dict[str, str] = {}
    for depth, owner in enumerate(model.__mro__):
        if own := [name for name in inspect.get_annotations(owner) if name in model.model_fields]:
            depths |= dict.fromkeys(own, depth)
            docstrings = _attribute_docstrings(owner) | docstrings
    defaults = model.model_construct().model_dump(mode="json", warnings=False)
    for name, field in sorted(model.model_fields.items(), key=lambda item: depths[item[0]]):
        text = " ".join((field.description or docstrings.get(name, "")).split())
        if choices := ", ".join(map(str, _choices(field.annotation))):
            text += f"  [choices: {choices}]"
        yield field.alias or name, f"{text}  [default: {_abridge(defaults.get(name))}]".strip()


def _attribute_docstrings(owner: type) -> dict[str, str]:
    """The docstring under each field, if the class has a source file.

    Pydantic's `use_attribute_docstrings` would read them on import, which costs every run 60 ms.
    """
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0]
    except (OSError, TypeError, SyntaxError):
        return {}
    found = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = text
    return found


def _choices(annotation: object) -> Iterator[object]:
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    else:
        for argument in get_args(annotation):
            yield from _choices(argument)


def _abridge(default: object) -> str:
    """As it is written in YAML, but with only the first entries of a long list or mapping."""
    if isinstance(default, list | dict):
        entries = list(default.items()) if isinstance(default, dict) else default
        for count in range(1, len(entries)):
            if len(_as_yaml(type(default)(entries[: count + 1]))) > _LONGEST_DEFAULT:
                text = _as_yaml(type(default)(entries[:count]))
                return f"{text[:-1]}, ...{text[-1]}"
    return "not set" if default is None else _as_yaml(default)


def _as_yaml(value: object) -> str:
    import yaml

    # Within a list, a single value is written without the marker that ends a document.
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, allow_unicode=True)
    return " ".join(text.split())[1:-1]
