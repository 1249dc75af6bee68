"""Words, numbers and their spoken forms."""
