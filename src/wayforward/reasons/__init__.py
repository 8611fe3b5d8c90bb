"""Why a row was refused: the factors on which it falls furthest short of a reference."""
