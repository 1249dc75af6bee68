"""The beam Viterbi search, and the lattices it leaves."""
