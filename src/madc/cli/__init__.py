"""The `madc` command. Arguments come in and library calls go out; nothing heavy loads until a command runs."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from madc.cli import analyses, planning
from madc.errors import MadcError, printable
from madc.version import __version__

app = App(
    name="madc",
    help="Did sensitivity change, or only bias? Signal detection for tasks with several alternatives.",
    version=__version__,
    default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
    help_format="plaintext",
    result_action="return_value",
)
for order, command in enumerate([*analyses.COMMANDS, *planning.COMMANDS]):
    app.command(command, sort_key=order)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        # The process is ours. Sweeping the libraries' objects, as they load and at exit, would slow a small fit.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # a console that lacks a label's letters still gets the result
    try:
        app(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("madc: stopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as after `| head`; without this, Python complains again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (MadcError, OSError) as error:
        print(f"madc: {printable(str(error))}", file=sys.stderr)
        return 1
    except MemoryError:
        print(
            "madc: there is not enough memory for this. Try fewer trials, groups or simulations at a time.",
            file=sys.stderr,
        )
        return 1
    return 0
