"""The mcbc-spark command."""

import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from mcbc_spark.cli.arguments import Settings, parse_arguments
from mcbc_spark.cli.failures import users_mistake
from mcbc_spark.cli.session import spark_session


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0, 2 for the user's mistake, or 130 after Ctrl-C."""
    settings: Settings | None = None
    try:
        settings = parse_arguments(sys.argv[1:] if arguments is None else [str(a) for a in arguments])
        with spark_session(settings) as spark:
            import_module(f"mcbc_spark.cli.commands.{settings.command}").run(spark, settings)
    except SystemExit as after_help:
        return int(after_help.code or 0)
    except KeyboardInterrupt:
        print("mcbc-spark: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        message = users_mistake(error)
        if message is None:
            raise
        if settings and settings["verbose"]:
            traceback.print_exc()
        print(f"mcbc-spark: error: {message}", file=sys.stderr)
        return 2
    return 0
