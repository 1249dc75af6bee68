"""Count how words are capitalised inside sentences: tools/build_capitals.py FOLDER, of WikiExtractor's output."""

import lzma
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from build_trigram import sentences

from wfst_asr.model.model import english_dictionary
from wfst_asr.recognizer.english import english_ngrams
from wfst_asr.text.language import language_of
from wfst_asr.writing.capitals import TABLE

WORD_SHARE, PAIR_SHARE, FEWEST_PAIRS = 0.6, 0.7, 3
"""Wikipedia has more names than talk does, so a capital needs more than a bare majority."""
IN_TALK = "I I'm I'll I've I'd oh okay yeah hey hi hello um uh hmm wow please thanks sorry goodbye gonna wanna a"


def inside_sentences(folder: Path) -> Iterator[list[str]]:
    """Quotations are left out, since most are titles."""
    return (words[1:] for words in sentences(folder, unwanted=r' ?\([^()]*\)|"[^"]*"', lower=False))


def usual(counts: Counter[str], least_share: float, fewest: int) -> dict[str, str]:
    forms = defaultdict(Counter)
    for form, count in counts.items():
        forms[form.lower()][form] = count
    best = ((key, *found.most_common(1)[0], found.total()) for key, found in forms.items())
    return {key: form for key, form, count, total in best if count >= max(least_share * total, fewest)}


def main(folder: Path) -> None:
    singles, pairs = Counter(), Counter()
    for words in inside_sentences(folder):
        singles.update(words)
        pairs.update(map(" ".join, pairwise(words)))
    vocabulary, seen = {word for word in english_ngrams().words if word[0].isalpha()}, set(map(str.lower, singles))
    known = vocabulary | set(english_dictionary())
    forms = {key: form for key, form in usual(singles, WORD_SHARE, 1).items() if key in known}
    is_inflected = re.compile(r"(ing|ed|ly|ness|'\w+|est|ers?|ish|ize|able)$").search
    unseen = (word for word in vocabulary - seen if not is_inflected(word) and word.removesuffix("s") not in singles)
    forms |= {word: word.capitalize() for word in unseen} | {word.lower(): word for word in IN_TALK.split()}
    forms |= {word: word for word in known if re.search("n't$|'(re|ll|ve|d)$", word) and word[:2] != "i'"}
    table = {key: form for key, form in forms.items() if form != key}
    for key, form in usual(
        Counter({pair: count for pair, count in pairs.items() if count > 1}), PAIR_SHARE, FEWEST_PAIRS
    ).items():
        words = key.split()
        is_title = any(
            one != word and word in language_of().function_words for one, word in zip(form.split(), words, strict=True)
        )
        if (
            known.issuperset(words)
            and "i" not in words
            and not is_title
            and form.split() != [table.get(word, word) for word in words]
        ):
            table[key] = form
    TABLE.write_bytes(lzma.compress("".join(sorted(f"{key}\t{form}\n" for key, form in table.items())).encode()))
    print(f"{singles.total():,} words gave {len(table):,} entries")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
