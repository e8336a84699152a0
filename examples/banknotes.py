"""Tell forged banknotes from genuine ones with a linear SVC.

    python examples/banknotes.py [FILE]

FILE is a CSV of four measurements and then the class, with or without a header. With no FILE, the
data (Volker Lohweg, UCI, CC BY 4.0) is fetched from OpenML.
"""

import sys

import pandas as pd

from truefit.datasets import fetch_openml
from truefit.metrics import classification_report, confusion_matrix
from truefit.model_selection import train_test_split
from truefit.svm import SVC

if len(sys.argv) > 1:
    has_header = pd.read_csv(sys.argv[1], header=None, nrows=1)[0].dtype.kind not in "fi"
    notes = pd.read_csv(sys.argv[1], header=0 if has_header else None)
else:
    try:
        notes = fetch_openml(data_id=1462, as_frame=True).frame
    except OSError as error:
        sys.exit(f"OpenML is out of reach ({error}). Offline, pass the path of a banknote CSV.")

X, y = notes.iloc[:, :-1], notes.iloc[:, -1]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)

predicted = SVC(kernel="linear").fit(X_train, y_train).predict(X_test)

print(confusion_matrix(y_test, predicted))
print(classification_report(y_test, predicted))
