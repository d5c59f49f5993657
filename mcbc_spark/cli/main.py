"""The mcbc-spark command."""

import io
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import Any

from mcbc_spark.cli.arguments import Settings, parse_arguments
from mcbc_spark.cli.failures import BrokenInput, users_mistake
from mcbc_spark.cli.json_result import print_json
from mcbc_spark.cli.session import spark_session
from mcbc_spark.errors import first_line


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0, 2 for the user's mistake, or 130 after Ctrl-C."""
    words = sys.argv[1:] if arguments is None else [str(a) for a in arguments]
    settings: Settings | None = None
    result: dict[str, Any] = {"command": words[0] if words else None, "exit_status": 0}
    try:
        settings = parse_arguments(words)
        command = "backtest" if settings["models"] else settings.command
        with spark_session(settings) as spark, redirect_stdout(io.StringIO() if settings["json"] else sys.stdout):
            found = import_module(f"mcbc_spark.cli.commands.{command}").run(spark, settings)
        result |= {"out": settings["out"]} | (found or {})
    except SystemExit as after_help:
        result.clear()
        return int(after_help.code or 0)
    except KeyboardInterrupt:
        print("mcbc-spark: interrupted", file=sys.stderr)
        result |= {"exit_status": 130, "error": "interrupted"}
    except Exception as error:
        message = users_mistake(error)
        if message is None:
            result |= {"exit_status": 1, "error": first_line(error)}
            raise
        if settings and settings["verbose"]:
            traceback.print_exc()
        print(f"mcbc-spark: error: {message}", file=sys.stderr)
        result |= {"exit_status": 2, "error": message} | (
            {"check": error.check} if isinstance(error, BrokenInput) else {}
        )
    finally:
        if result and (settings["json"] if settings else "--json" in words):
            print_json(result)
    return result["exit_status"]
