"""The papers' own figures, in the order of the tables' columns. A dash is one that a paper does not give."""

# CIAR's tables 1 and 2. The last column is the total seconds, which the tables divide by `TEST_ROWS`.
# The Adult row of table 2 is damaged in the copy that was read, so its CIAR-G figures are a best reading.
CIAR = {
    ("synthetic", "DG-SCM"): "0.995 -0.195 -0.214 - 0.44 0.45 0 0 0.36 0.53 87",
    ("synthetic", "OrdCE"): "1.0 -0.583 -0.371 - 0.57 0.48 0.26 0.26 0.99 0.69 3354",
    ("synthetic", "CIAR"): "0.998 -0.186 0.012 - 0.47 0.46 0.65 0.65 0.64 0.90 7",
    ("synthetic", "CIAR-G"): "- - - - - - 0.64 0.65 0.62 0.87 -",
    ("sangiovese", "DG-SCM"): "0.991 0.204 0.086 - 0.64 0.47 0 0 - - 331",
    ("sangiovese", "OrdCE"): "0.719 -1.614 -1.396 - 1.21 1.46 0.48 0.04 - - 11998",
    ("sangiovese", "CIAR"): "1.0 0.300 0.200 - 1.11 0.27 0.13 0.80 - - 13",
    ("sangiovese", "CIAR-G"): "1.0 0.489 0.267 - 1.24 0.20 0.01 0.91 - - 9",
    ("adult", "DG-SCM"): "0.690 - - 0.69 1.09 1.09 0.51 0.49 0.73 0.73 11822",
    ("adult", "OrdCE"): "0.991 - - 0.49 1.76 1.78 0.30 0.24 0.89 0.89 147714",
    ("adult", "FastAR"): "0.259 - - 1.0 0.01 0.01 0.99 0.99 0.86 0.86 2308",
    ("adult", "CIAR"): "0.994 - - 1.0 1.87 1.77 0.37 0.59 0.85 0.85 164",
    ("adult", "CIAR-G"): "0.994 - - 1.0 2.82 2.79 0.48 0.54 0.87 0.87 163",
}
TEST_ROWS = {"synthetic": 405, "sangiovese": 666, "adult": 3628}

# Xiang and Lenskiy's tables 2 to 4.
RELATIONS = {
    ("toy", "Plain-CF"): "97.25 51.50 0.1490 6.6867",
    ("toy", "Plain-CF_K"): "99.45 58.85 0.1195 5.7732",
    ("toy", "CF-VAE"): "100 74.36 0.1404 2.9336",
    ("toy", "EB-VAE"): "100 77.66 0.1421 2.5013",
    ("toy", "Relations"): "99.73 93.00 0.1474 2.3493",
    ("nonlinear", "Plain-CF"): "92.20 55.34 0.1884 4.8070",
    ("nonlinear", "Plain-CF_K"): "98.05 64.65 0.2148 4.4680",
    ("nonlinear", "CF-VAE"): "100 67.85 0.1879 3.3138",
    ("nonlinear", "EB-VAE"): "100 67.19 0.1867 3.0320",
    ("nonlinear", "Relations"): "99.99 84.4 0.2263 3.4418",
    ("sangiovese", "Plain-CF"): "100 30.52 0.2821 6.2232",
    ("sangiovese", "Plain-CF_K"): "100 63.17 0.2665 5.0929",
    ("sangiovese", "CF-VAE"): "99.84 63.03 0.2169 4.7695",
    ("sangiovese", "EB-VAE"): "99.97 67.19 0.1857 3.6738",
    ("sangiovese", "Relations"): "99.98 99.69 0.1961 1.9971",
    ("pima", "CF-VAE"): "97.70 58.16 0.1288 3.2385",
    ("pima", "EB-VAE"): "99.74 60.97 0.1337 3.3189",
    ("pima", "Relations"): "99.74 88.44 0.1279 2.4042",
}

# Their table 5: pregnancies, glucose, blood pressure, skin thickness, insulin, BMI and age, before and after.
PIMA_EXAMPLES = [
    ((1, 166, 73, 17, 144, 23, 33), (1, 113, 54, 7, 13, 18, 34)),
    ((0, 134, 93, 46, 145, 40, 26), (0, 73, 89, 42, 106, 38, 18)),
]
