"""wayforward beside the tools that people use now. docs/explanation/benchmarks.md has the method."""
