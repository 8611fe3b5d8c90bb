"""wayforward beside the tools that people use now. docs/comparison.md has the method."""
