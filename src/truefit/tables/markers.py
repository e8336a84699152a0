"""The ways in which people write that a value is missing. All are in lower case."""

# No class is called by one of these, so they are missing in text columns too.
NEVER_A_VALUE = frozenset(
    {"", "?", "\\n", "<na>", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)

# Missing among numbers, dates and booleans, but in a text column "None" or "NA" may be a class.
MARKERS = NEVER_A_VALUE | {
    *("na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "missing"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "…", "??", "???"),
    *("*" * count for count in range(1, 9)),
}
