"""Scale space, partitions, their hierarchy and the stable regions."""
