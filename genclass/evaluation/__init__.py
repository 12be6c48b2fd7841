"""Any one classifier, scored on held-out rows."""
