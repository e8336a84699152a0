"""Why a kind of model was chosen, or was not."""


def unopposed(asked: bool) -> str:
    return "as asked" if asked else "the only kind that suits this table"


def outcome(rank: int, wins: int, folds: int) -> str:
    """`rank` is 0 for the chosen kind, below 0 for a simpler one and above 0 for the others."""
    if rank == 0:
        if 2 * wins < folds:
            return "the simplest kind that was enough for half of the folds, which disagreed"
        tally = f", in {wins} of {folds} folds" if folds > 1 else ""
        return f"the simplest kind that no other clearly beat{tally}"
    lost = "clearly worse" if rank < 0 else "not clearly better"
    return f"chosen in only {wins} of {folds} folds" if wins else lost
