"""What audits share: their inputs, options and controls, and the one way to a report."""
