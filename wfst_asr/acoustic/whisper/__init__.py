"""The networks of the `large` model: Whisper's encoder under a head of tied states, and its decoder."""
