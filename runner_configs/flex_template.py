"""The Flex Template's launcher: turns the template's parameters into `highbeam evaluate`.

Dataflow adds its own flags, among them `--template_location`. With that, highbeam builds the job,
stores it there and exits, and Dataflow runs it.
"""

import argparse
import sys

from highbeam import cli

_PASSED_ON = ("truth", "predictions", "output", "split", "config", "shards")


def command_line(arguments: list[str]) -> list[str]:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--benchmark", required=True)
    parser.add_argument("--overwrite", choices=["true", "false", ""])
    for name in _PASSED_ON:
        parser.add_argument(f"--{name}")
    given, beam_flags = parser.parse_known_args(arguments)
    return [
        "evaluate",
        given.benchmark,
        *(f"--{name}={value}" for name in _PASSED_ON if (value := getattr(given, name))),
        *(["--overwrite"] if given.overwrite == "true" else []),
        "--runner-config=dataflow",
        "--",
        *beam_flags,
    ]


if __name__ == "__main__":
    sys.argv[1:] = command_line(sys.argv[1:])
    cli.main()
