"""A model that follows a script, served on loopback, so that real agent CLIs can run at no cost."""

from runbell.engines.scripted.server import ScriptedModel
from runbell.engines.scripted.steps import Call, Cut, Fail, Hang, Read, Run, Say, Use, Write

__all__ = ["Call", "Cut", "Fail", "Hang", "Read", "Run", "Say", "ScriptedModel", "Use", "Write"]
