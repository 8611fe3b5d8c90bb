"""The small language of formulas and conditions. It is parsed and checked, never run as Python."""
