"""One module for each peer. Each can be imported whether or not its peer is installed."""
