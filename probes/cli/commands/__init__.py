"""One module for each command, named as the command is. A subpackage is a group of commands.

A module's docstring is its help, and an optional `EPILOG` follows the flags. It defines
`add_flags(command)` and `run(arguments) -> Output`. It imports torch and Hydra only inside `run`,
so that its `--help` is quick.
"""
