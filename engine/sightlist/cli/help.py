"""Plain `--help` output for every command of a Typer application."""

import functools
import inspect
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, TypeAliasType, Union, get_args, get_origin

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

if TYPE_CHECKING:
    from typer._click import Command, Context, HelpFormatter

_MAX_WIDTH_COLUMNS = 100
_MAX_NAME_COLUMNS = 26


def configure_help(app: typer.Typer, examples: Sequence[str]) -> None:
    """Apply the help format to `app` and its subcommands. Call it after registering them.

    `examples` are command lines without the program name. A command's help shows those that start
    with its path, and a group's help shows those of its subcommands.
    """
    app.rich_markup_mode = None
    app.info.context_settings = {"max_content_width": _MAX_WIDTH_COLUMNS}
    _configure_group(app, [], examples)


def _configure_group(app: typer.Typer, path: list[str], examples: Sequence[str]) -> None:
    app.info.cls = _Group
    if app.registered_callback and app.registered_callback.callback:
        _resolve_signature(app.registered_callback.callback)
    for command in app.registered_commands:
        assert command.callback
        _resolve_signature(command.callback)
        name = command.name or typer.main.get_command_name(command.callback.__name__)
        command.cls = _Command
        command.epilog = _select_examples(examples, [*path, name])
    for group in app.registered_groups:
        assert group.typer_instance
        assert group.name
        group.epilog = _select_examples(examples, [*path, group.name])
        _configure_group(group.typer_instance, [*path, group.name], examples)


def _select_examples(examples: Sequence[str], path: list[str]) -> str:
    return "\n".join(line for line in examples if line.split()[: len(path)] == path)


def _resolve_signature(callback: Callable[..., Any]) -> None:
    """Expand `type` aliases: Typer lists and completes a `Literal`, but not an alias of one."""
    parameters = [
        parameter.replace(annotation=_resolve_aliases(parameter.annotation))
        for parameter in inspect.signature(callback).parameters.values()
    ]
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}


@functools.cache
def _resolve_aliases(annotation: Any) -> Any:
    if isinstance(annotation, TypeAliasType):
        return _resolve_aliases(annotation.__value__)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return Annotated[_resolve_aliases(arguments[0]), *arguments[1:]]
    if origin in (Union, UnionType):
        return functools.reduce(operator.or_, map(_resolve_aliases, arguments))
    if origin is list:
        return origin[_resolve_aliases(arguments[0])]
    return annotation


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: "Context") -> list[str]:
        arguments = [parameter for parameter in self.params if isinstance(parameter, TyperArgument)]
        return ["[OPTIONS]", *map(_format_argument, arguments)]

    def format_help(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        _write_help(self, ctx, formatter, {})


class _Group(TyperGroup):
    def format_help(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        sections = defaultdict(list)
        name_width = max(map(len, self.commands))
        for name, command in self.commands.items():
            assert isinstance(command, TyperCommand | TyperGroup)
            if not command.hidden:
                summary = command.get_short_help_str(limit=2 * _MAX_WIDTH_COLUMNS)
                heading = command.rich_help_panel or "Commands"
                sections[heading].append((name.ljust(name_width), summary))
        _write_help(self, ctx, formatter, sections)


def _write_help(
    command: "Command",
    context: "Context",
    formatter: "HelpFormatter",
    command_sections: dict[str, list[tuple[str, str]]],
) -> None:
    command.format_usage(context, formatter)
    command.format_help_text(context, formatter)
    if examples := (command.epilog or "").splitlines():
        with formatter.section("Examples" if len(examples) > 1 else "Example"):
            for example in examples:  # not wrapped, so that a line can be copied
                formatter.write(f"  {context.find_root().info_name} {example}\n")
    sections = defaultdict(list, {**command_sections, "Arguments": [], "Options": []})
    for parameter in command.get_params(context):
        if isinstance(parameter, TyperArgument):
            if description := _describe_parameter(parameter):
                sections["Arguments"].append((parameter.display_name_raw.upper(), description))
        elif isinstance(parameter, TyperOption) and not parameter.hidden:
            row = _format_option(parameter), _describe_parameter(parameter)
            sections[parameter.rich_help_panel or "Options"].append(row)
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=_MAX_NAME_COLUMNS)


def _format_argument(argument: TyperArgument) -> str:
    name = argument.display_name_raw.upper()
    return (name if argument.required else f"[{name}]") + ("" if argument.nargs == 1 else "...")


def _format_option(option: TyperOption) -> str:
    flags = ", ".join([*option.opts, *option.secondary_opts])
    if option.is_flag or option.count:
        return flags
    descriptor = option.type_descriptor
    if option.metavar:
        metavar = option.metavar
    elif descriptor.is_path:
        metavar = "PATH"
    elif descriptor.annotation is int:
        metavar = "N"
    else:
        metavar = option.opts[0].rpartition("-")[2].upper()
    return f"{flags} {metavar}"


def _describe_parameter(parameter: TyperArgument | TyperOption) -> str:
    """The parameter's help, followed by its choices and its default."""
    sentences = [parameter.help] if parameter.help else []
    if choices := parameter.type_descriptor.choices:
        sentences.append(f"One of: {', '.join(map(str, choices))}.")
    if isinstance(parameter.show_default, str):
        sentences.append(f"Default: {parameter.show_default}.")
    elif isinstance(parameter, TyperOption) and parameter.required:
        sentences.append("Required.")
    elif isinstance(parameter, TyperOption) and parameter.secondary_opts:
        flags = parameter.opts if parameter.default else parameter.secondary_opts
        sentences.append(f"Default: {flags[0]}.")
    elif (
        parameter.show_default and parameter.default is not False and parameter.default is not None
    ):
        sentences.append(f"Default: {parameter.default}.")
    return " ".join(sentences)
