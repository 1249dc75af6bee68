"""Fine-tuning a Whisper encoder to predict tied states. Needs the `neural` extra."""
