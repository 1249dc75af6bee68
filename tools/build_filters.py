"""Store the mel filters of the built-in models and of `train`, so that decoding need not import librosa."""

import numpy as np

from wfst_asr.features import logmel
from wfst_asr.features.cepstra import FrontEnd
from wfst_asr.features.spectrum import STORED_FILTERS
from wfst_asr.train.recipe import Recipe

BANKS = logmel.BANK, FrontEnd().bank, *(Recipe().front_end(rate).bank for rate in (8_000, 16_000))

if __name__ == "__main__":
    np.savez_compressed(STORED_FILTERS, **{bank.name: bank.designed() for bank in BANKS})
