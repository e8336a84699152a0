"""Predict the progress of diabetes from one measurement, and draw the fitted line."""

import matplotlib.pyplot as plt

from truefit import datasets, linear_model
from truefit.metrics import mean_absolute_error, mean_squared_error, r2_score

X, y = datasets.load_diabetes(return_X_y=True)
X = X[:, [2]]  # body mass index
X_train, X_test, y_train, y_test = X[:-20], X[-20:], y[:-20], y[-20:]

model = linear_model.LinearRegression().fit(X_train, y_train)
predicted = model.predict(X_test)

print(f"Coefficient: {model.coef_[0]:.2f}")
print(f"Mean squared error: {mean_squared_error(y_test, predicted):.2f}")
print(f"Mean absolute error: {mean_absolute_error(y_test, predicted):.2f}")
print(f"R²: {r2_score(y_test, predicted):.2f}")

plt.scatter(X_test, y_test, color="black", label="held-out patients")
plt.plot(X_test, predicted, label="fitted line")
plt.xlabel("body mass index (scaled)")
plt.ylabel("progress after a year")
plt.legend()
plt.show()
