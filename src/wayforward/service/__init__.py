"""The HTTP service behind `wayforward serve`. Its routes are public; these modules are not."""
