"""Rebuild the English grapheme-to-phoneme model that ships in the package."""

from wfst_asr.g2p.guesser import ENGLISH, G2P
from wfst_asr.model.model import english_dictionary

if __name__ == "__main__":
    G2P.train(english_dictionary()).save(ENGLISH)
