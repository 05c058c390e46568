"""The terms of the loss, one to a file. Planning reads their names here, so this file imports no torch.

To add a term, write a subclass of `term.LossTerm` in a new file, and give it a line in `EXTRA_LOSSES`:

    "my-term": "simon.alignment.losses.my_term:MyTerm",
"""

# The built-in terms that `alignment.extra_losses` can name, and the class of each.
EXTRA_LOSSES: dict[str, str] = {}
