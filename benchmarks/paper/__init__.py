"""The experiments of the CoprGuard paper, at a scale for one core: see docs/paper.md."""
