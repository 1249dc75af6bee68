"""The facade: models, recognisers and streams."""
