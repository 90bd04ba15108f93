"""RBF networks on rows that are only ever seen a block at a time."""
