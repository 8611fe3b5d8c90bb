"""The letter for the applicant: its words in each language, its parts, and its templates."""
