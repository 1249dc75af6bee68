"""Network servers that existing clients already speak to."""
