from importlib.metadata import version

import typer

from highbeam import cli


def test_the_version_is_the_installed_one(command):
    ended = command("--version")
    assert (ended.status, ended.stdout) == (0, f"highbeam {version('highbeam')}\n")


def test_the_help_describes_each_command_in_full(command):
    shown = " ".join(command("--help").stdout.split())
    assert "Scores perception and driving models" in shown
    for each in typer.main.get_command(cli.app).commands.values():
        assert each.help in shown
