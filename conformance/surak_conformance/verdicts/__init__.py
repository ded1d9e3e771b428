"""The prover against the model: kernels with and without bugs, and each verdict on them judged."""
