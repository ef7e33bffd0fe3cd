"""Boosted trees and forests, grown from summed histograms."""
