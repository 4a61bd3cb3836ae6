"""How programs and people write that a cell has no value, in lower case."""

WORDS_FOR_GAPS = ("", "?", "na", "n/a", "#n/a", "nan", "null")
GAPS = (*WORDS_FOR_GAPS, "-", "\N{EN DASH}", "\N{EM DASH}", "<na>", "\\n")
