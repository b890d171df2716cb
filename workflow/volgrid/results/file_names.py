"""The names of files and folders in a study's results folder.

They are in a module of their own so that code can use them without waiting for pandas to load.
"""

# The volatility, VaR and ES forecasts from the last period.
OUTLOOK = "outlook.csv"
# The folder with every past origin's volatility, VaR and ES, in one file for each asset or portfolio.
RISK_HISTORY = "risk_history"
# A note that says which of the results are older than the study's data or settings.
OUT_OF_DATE = "OUT_OF_DATE.txt"
# A copy of the study with every default filled in.
STUDY_FILE = "study.yaml"
