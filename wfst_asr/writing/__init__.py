"""From spoken words to written text: capitals, sentence ends, numbers, and the user's own spellings."""
