"""What is listened for, and how each task gets from hypotheses to a result."""
