"""Print Unicode's confusables as src/feint/data/confusables.txt holds them. It needs PyICU.

Stored models read their texts by that file, so newer data needs a new file and a new splitting.
"""

import sys
from collections import defaultdict

import icu

NOT_CHARACTERS = {
    icu.UCharCategory.UNASSIGNED,
    icu.UCharCategory.PRIVATE_USE_CHAR,
    icu.UCharCategory.SURROGATE,
}


def main() -> None:
    checker, nfd = icu.SpoofChecker(), icu.Normalizer2.getNFDInstance()
    alike = defaultdict(list)
    for code in range(sys.maxunicode + 1):
        if icu.Char.charType(code) not in NOT_CHARACTERS and nfd.isNormalized(chr(code)):
            prototype = checker.getSkeleton(0, chr(code))
            if prototype not in ("", chr(code)):
                alike[prototype].append(f"{code:X}")
    print(f"# The confusables of Unicode {icu.UNICODE_VERSION} (Technical Standard #39), as ICU")
    print(f"# {icu.ICU_VERSION} has them. Copyright Unicode, Inc.: see confusables.LICENSE.")
    print("# A line is a prototype's code points, and then the characters that look like it.")
    for prototype, codes in sorted(alike.items()):
        print(*(f"{ord(part):X}" for part in prototype), ";", *codes)


if __name__ == "__main__":
    main()
