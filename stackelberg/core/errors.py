"""The errors that the framework raises, and how a run says where one happened."""


class InputError(ValueError):
    """Bad input. The command line prints the message without a traceback."""


class DivergenceError(InputError):
    """A run left every reasonable range or never settled, as with a step that is too large."""


def locate(error: Exception, **places: int) -> None:
    """Add places such as ``round=7`` to an error's message, once each, and keep its traceback."""
    named = vars(error).setdefault("places", {})
    new = {kind: number for kind, number in places.items() if kind not in named}
    if not new:
        return
    named.update(new)
    where = ", ".join(f"{kind} {number}" for kind, number in new.items())
    if error.args == (str(error),):
        error.args = (f"{error} ({where})",)
    else:
        error.add_note(where)
