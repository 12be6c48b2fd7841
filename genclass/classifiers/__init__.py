"""The scikit-learn layer: input checks, a base class per form, and the twins side by side."""
