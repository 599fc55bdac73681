"""False alarms of whole verdicts, on synthetic inputs that leak nothing."""
