"""What every GPU driver shares: moving arrays, launching in pieces, and reading faults."""
