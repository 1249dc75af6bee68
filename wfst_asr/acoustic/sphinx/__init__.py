"""CMU Sphinx's model folders: tied-mixture, semi-continuous and continuous."""
