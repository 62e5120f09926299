"""The live route: a method's result for a few records at once, with no queue and nothing stored."""
