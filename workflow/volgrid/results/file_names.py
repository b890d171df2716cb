"""The names of some files and folders in a results folder, for code that must not wait for pandas to load."""

OUTLOOK = "outlook.csv"
HISTORY = "risk_history"
OUT_OF_DATE = "OUT_OF_DATE.txt"
STUDY_FILE = "study.yaml"
