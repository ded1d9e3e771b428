"""AMD's GPUs: `hip` runs Surak's HIP C through hiprtc."""
