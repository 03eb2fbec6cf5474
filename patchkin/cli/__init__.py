"""The command line: a thin caller of Workspace."""

import logging
import os
import sys

from patchkin.cli.commands import app
from patchkin.cli.output import reconfigure_output
from patchkin.errors import PatchkinError
from patchkin.terminal import printable


def main() -> None:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # its retries would bury our one line
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # its remarks name no file; a skipped one gets ours
    reconfigure_output(errors="backslashreplace")  # for names that the terminal's code page lacks
    try:
        app(prog_name="patchkin")
    except PatchkinError as error:
        sys.exit(printable(f"Error: {error}"))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        sys.exit(printable(f"Error: {cause}{f': {error.filename}' if error.filename else ''}. Finished work is kept."))
    except MemoryError:
        sys.exit("Error: Out of memory. Finished work is kept.")
