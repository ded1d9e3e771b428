"""The prover's logic is sound: the terms that its own code builds, held against their meaning."""
