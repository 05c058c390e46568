"""The terms of the loss. Planning reads their names here, so this file imports no torch."""

# The built-in terms that `alignment.extra_losses` can name.
EXTRA_LOSSES: tuple[str, ...] = ()
