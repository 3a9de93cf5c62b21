"""Are the explanations any good? Structure, fidelity, transfer and stability."""
