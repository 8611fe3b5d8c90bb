"""The other tools. Apart from `environments`, this runs where wayforward is not installed."""
