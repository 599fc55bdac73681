from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from leakaudit import audit_model

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
model = RandomForestClassifier(random_state=0).fit(X_train, y_train)

report = audit_model(model, members=(X_train, y_train), nonmembers=(X_test, y_test))
print(report.verdict, report.metrics["tpr@0.01"].value)
report.save("audit")
