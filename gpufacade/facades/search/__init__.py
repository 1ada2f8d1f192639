"""The search for facades: from straight edges to planes, to houses, to their figures."""
