"""Engines answer one question: what would the model predict if these features took other values?"""
