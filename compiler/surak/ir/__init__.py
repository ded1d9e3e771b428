"""The typed IR: its types, nodes, operation table, text form and well-formedness check."""
