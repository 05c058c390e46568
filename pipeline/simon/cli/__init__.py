"""The `simon` command. Each verb has a file, and imports its work only when it runs, to start quickly."""

import sys

import click

from simon.cli import (
    check,
    export,
    init,
    inspect,
    plan,
    prune,
    retrieve,
    show,
    status,
    track,
    validate,
    verify,
)
from simon.core.environment import set_environment
from simon.core.errors import SimonError
from simon.core.version import VERSION


@click.group(
    commands=[
        check.check,
        export.export,
        init.init,
        inspect.inspect,
        plan.plan,
        prune.prune,
        retrieve.retrieve,
        show.show,
        status.status,
        track.track,
        validate.validate,
        verify.verify,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, message="%(version)s")
def verbs() -> None:
    """EEG-to-image retrieval with SIMON. Start with `simon init DIR --demo`."""


def main(argv: list[str] | None = None) -> int:
    """Run a verb, and return the exit status. A verb that returns nothing has succeeded."""
    set_environment()
    arguments = sys.argv[1:] if argv is None else list(argv)
    try:
        # Click's own `main` would report the EOFError of a truncated file as if it were Ctrl-C.
        with verbs.make_context("simon", arguments) as context:
            return verbs.invoke(context) or 0
    except click.exceptions.Exit as early_exit:  # This follows --help and --version.
        return early_exit.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (SimonError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
