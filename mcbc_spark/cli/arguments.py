"""Reads the flags and the config file into one checked set of settings."""

import argparse
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from mcbc_spark import __version__
from mcbc_spark.cli.options import (
    COMMANDS,
    DEFAULT_SAMPLER,
    GROUPS,
    OBJECTIVES,
    OPTIONS,
    REQUIRED,
    Option,
    flags_of,
    in_flags,
    positionals_of,
)
from mcbc_spark.core.objective import objective_of
from mcbc_spark.errors import UsageError, require_choice, suggest
from mcbc_spark.params.samplers import SAMPLER_PARAMS

_PATHS = ("model", "history", "input", "test", "out")
_COMPARING = ("methods", "classifiers", "folds", "repeats", "test", "scores", "time-gap", "preset", "workers")
_NEEDED_BY = {
    "score": {"per": "top", "amount": "top", "reasons-col": "reasons"},
    "evaluate": dict.fromkeys(("by", "top", "per", "amount", "history"), "models"),
}


@dataclass(frozen=True)
class Settings:
    command: str
    given: dict[str, Any]
    """By option name. What the user left out is absent, so that the library's defaults hold."""

    def __getitem__(self, name: str) -> Any:
        return self.given.get(OPTIONS[name].name)

    def params(self, *names: str) -> dict[str, Any]:
        """The named options, or else all, as the library's keywords."""
        chosen = [OPTIONS[name] for name in names or self.given if name in self.given]
        return {option.param: self.given[option.name] for option in chosen if option.param}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def parse_arguments(arguments: Sequence[str]) -> Settings:
    """Raises SystemExit after --help and --version."""
    if not arguments or arguments[0].startswith("-"):
        _overview().parse_known_args(arguments or ["--help"])
        raise UsageError(f"Name a command first: {', '.join(COMMANDS)}.")
    command, *rest = arguments
    require_choice("command", command, COMMANDS)
    namespace, left_over = _command_parser(command).parse_known_args(rest)
    for argument in left_over:
        if argument.startswith("-"):
            _refuse_flag(argument.partition("=")[0], command)
    flags = {name: _from_flag(OPTIONS[name], value) for name, value in vars(namespace).items()}
    config = _read_config(flags["config"], command) if "config" in flags else {}
    if any(name in flags for name in OBJECTIVES):
        config = {name: value for name, value in config.items() if name not in OBJECTIVES}
    given = {**config, **flags, **_positionals(left_over, command, config)}
    if "models" in given and (refitting := [name for name in _COMPARING if name in flags]):
        raise UsageError(f"--{refitting[0]} does not apply to --models, which fits nothing. Drop one of the two.")
    _check_together(command, given)
    if command == "resample":
        given = _for_sampler({"method": DEFAULT_SAMPLER} | given)
    if "models" in given:
        given["models"] = list(map(os.path.expanduser, given["models"]))
    return Settings(command, {n: os.path.expanduser(x) if n in _PATHS else x for n, x in given.items()})


def _overview() -> _Parser:
    parser = _Parser(
        prog="mcbc-spark",
        usage="mcbc-spark COMMAND [options]",
        description="Rare-event classification and SMOTE on Spark.\n\ncommands:\n"
        + "\n".join(f"  {name:<10}{purpose}" for name, purpose in COMMANDS.items()),
        epilog="mcbc-spark COMMAND --help lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"mcbc-spark {__version__}")
    return parser


def _spelled(option: Option) -> str:
    return option.metavar if option.name in ("model", "input") else f"--{option.name} {option.metavar}"


def _command_parser(command: str) -> _Parser:
    places = "".join(f"\n  {option.metavar:<7}{option.help}" for option in positionals_of(command))
    parser = _Parser(
        prog=f"mcbc-spark {command}",
        usage=" ".join(["%(prog)s", *(_spelled(OPTIONS[name]) for name in REQUIRED[command]), "[options]"]),
        description=f"{COMMANDS[command].capitalize()}.\n{places}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for group in GROUPS:
        section = parser.add_argument_group(group.title)
        for option in flags_of(command, group):
            how: dict[str, Any] = {"action": "append" if option.is_list else "store", "metavar": option.metavar}
            if not option.metavar:
                how = {"action": argparse.BooleanOptionalAction}
            shown = argparse.SUPPRESS if command in group.tolerated_by.split() else _help(option, command)
            section.add_argument(f"--{option.name}", dest=option.name, help=shown, **how)
    return parser


def _help(option: Option, command: str) -> str:
    text = in_flags(option.help).replace("%", "%%")
    if command == "resample" and (others := [name for name in SAMPLER_PARAMS if name not in option.samplers]):
        word, names = ("Only", option.samplers) if len(option.samplers) < len(others) else ("Not", others)
        return f"{text} {word} with --method {' or '.join(names)}."
    return text


def _refuse_flag(flag: str, command: str) -> NoReturn:
    name = flag.lstrip("-")
    owners = [other for other in COMMANDS if OPTIONS.get(name) in flags_of(other)]
    nearest = suggest(f"--{name}", [f"--{option.name}" for option in flags_of(command)])
    if owners and command not in owners:
        raise UsageError(f"{flag} is an option of {' and '.join(owners)}, not of {command}. {nearest}")
    raise UsageError(f"Unknown option {flag}. {nearest}")


def _parsed(option: Option, value: Any, place: str) -> Any:
    try:
        return option.parse(value)
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def _from_flag(option: Option, value: Any) -> Any:
    return _parsed(option, ",".join(value) if option.is_list else value, f"--{option.name}")


def _positionals(arguments: list[str], command: str, config: dict[str, Any]) -> dict[str, str]:
    wanted = positionals_of(command)
    if len(arguments) > len(wanted):
        raise UsageError(
            f"Unexpected argument {arguments[len(wanted)]!r}. Put commas between the items of a list, "
            "and quotes around a name with spaces or a pattern of files."
        )
    if len(arguments) < len(wanted) and wanted[0].name in config:
        wanted = wanted[1:]
    return {o.name: _parsed(o, value, o.metavar) for o, value in zip(wanted, arguments, strict=False)}


def _read_config(path: str, command: str) -> dict[str, Any]:
    """Keys at the top serve every command that takes them; a section such as [train] serves one."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            content = tomllib.loads(file.read())
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the config file {path} as TOML: {error}") from None
    taken = {c: [o.name for o in positionals_of(c) + flags_of(c) if o.name != "config"] for c in COMMANDS}
    sections = {c: content.pop(c) for c in COMMANDS if isinstance(content.get(c), dict)}
    anywhere = [name for name in OPTIONS if name != "config"]
    shared = _config_values(content, anywhere, path)
    own = {c: _config_values(section, taken[c], f"[{c}] of {path}") for c, section in sections.items()}
    return {name: value for name, value in shared.items() if name in taken[command]} | own.get(command, {})


def _config_values(section: dict[str, Any], known: list[str], place: str) -> dict[str, Any]:
    values = {}
    for key, value in section.items():
        name = key.replace("_", "-")
        if name not in known:
            sections = list(COMMANDS) if isinstance(value, dict) else []
            raise UsageError(f"Unknown key {key!r} in {place}. {suggest(name, known + sections)}")
        values[name] = _parsed(OPTIONS[name], value, f"{key} in {place}")
    return values


def _check_together(command: str, given: dict[str, Any]) -> None:
    for name, needed in _NEEDED_BY.get(command, {}).items():
        if name in given and needed not in given:
            raise UsageError(f"--{name} needs {_spelled(OPTIONS[needed])}. Add that, or drop --{name}.")
    if len(set(models := given.get("models", ()))) < len(models):
        raise UsageError("--models names a model twice. Name each once.")
    required = ("input",) if models else REQUIRED[command]
    if missing := [_spelled(OPTIONS[name]) for name in required if name not in given]:
        raise UsageError(f"{command} needs {' and '.join(missing)}. See mcbc-spark {command} --help.")
    for exclusive in (OBJECTIVES, ("ratio", "counts")):
        if len(both := [f"--{name}" for name in exclusive if name in given]) > 1:
            raise UsageError(f"{' and '.join(both)} cannot be combined. Choose one.")
    objective_of(*map(given.get, OBJECTIVES[1:]))  # It checks its values, before Spark starts.


def _for_sampler(given: dict[str, Any]) -> dict[str, Any]:
    """Without the default preset, which asks nothing of any sampler."""
    given = {name: value for name, value in given.items() if (name, value) != ("preset", "default")}
    for name in given:
        if set(given["method"].split("+")).isdisjoint(OPTIONS[name].samplers):
            raise UsageError(f"--{name} does not apply to --method {given['method']}. Drop it, or change the method.")
    return given
