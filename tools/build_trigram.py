"""Build the trigram that dictation mixes in: tools/build_trigram.py FOLDER, of WikiExtractor's output."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from wfst_asr.lm.compact import MOST_WORDS, write_compact
from wfst_asr.lm.edit import prune
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text
from wfst_asr.model.model import english_dictionary
from wfst_asr.recognizer.english import WIKIPEDIA

NGRAMS = 2_200_000


def sentences(folder: Path, unwanted: str = r" ?\([^()]*\)", lower: bool = True) -> Iterator[list[str]]:
    for path in sorted(folder.rglob("wiki_*")):
        for line in path.read_text(encoding="utf-8", errors="replace").splitlines():
            if len(line) > 60 and not line.startswith("<"):  # not a heading
                for sentence in re.split(r'(?<=[a-z0-9)"][.!?]) +', re.sub(unwanted, "", line)):
                    yield re.findall(r"[^\W_]+(?:'[a-z]+)?", sentence.lower() if lower else sentence)


def main(folder: Path) -> None:
    counts, dictionary = Counter(word for words in sentences(folder) for word in words), set(english_dictionary())
    known = set([word for word, count in counts.most_common() if count > 2 and word in dictionary][: MOST_WORDS - 10])
    marked = ([word if word in known else "<unk>" for word in words] for words in sentences(folder))
    text = Text.from_sentences(" ".join(words) for words in marked if len(words) > 3 and words.count("<unk>") < 2)
    print(f"{len(text.labels):,} tokens of {len(text.words):,} words")
    write_compact(prune(train_ngrams(text), size=NGRAMS), WIKIPEDIA)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
