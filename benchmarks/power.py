"""The learned attack beside LiRA and RMIA, on the same shadows.

The first run trains about 1,700 models and keeps their outputs. Later runs only attack.
"""

from leakaudit.membership.attacks.learned import context, own

FPR = 0.001
SATURATED = 0.5
ABLATIONS = {"own": [own.prepare], "own+context": [own.prepare, context.prepare]}
