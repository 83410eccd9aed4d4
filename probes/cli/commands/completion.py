"""Print the script that lets a shell complete commands, flags and settings."""

from argparse import ArgumentParser, Namespace

from argcomplete.shell_integration import shellcode

from probes.cli.output import Output

EPILOG = """\
bash or zsh:  eval "$(manipaudit completion bash)"
fish:         manipaudit completion fish | source
"""


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("shell", choices=["bash", "zsh", "fish"])


def run(arguments: Namespace) -> Output:
    script = shellcode(["manipaudit"], shell=arguments.shell)
    return Output({"script": script}, [script.expandtabs()])
