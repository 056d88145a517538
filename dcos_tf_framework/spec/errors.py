"""The errors that users are meant to read."""


class Problem(Exception):
    """Something went wrong that is no bug. The command prints the message, without a traceback."""

    exit_code = 1


class BadInput(Problem):
    """The user can mend this by changing a file or an argument."""

    exit_code = 2
