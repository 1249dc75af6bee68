"""The packed search network, and the graph file that holds it with its words."""
