site_name: genclass
site_description: Generative classifiers in two forms, the plug-in estimator and full Bayes
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            filters: ["!^_"]
nav:
  - Getting started: index.md
  - Your data:
      - tables.md
      - formulas.md
      - groups.md
      - unlabelled.md
      - large-data.md
      - command-line.md
  - Models:
      - choosing.md
      - stack.md
      - discriminants.md
      - naive-bayes.md
      - text.md
      - features.md
  - Checking a model:
      - comparing.md
      - held-out.md
      - validating.md
      - diagnostics.md
  - Using a model:
      - uncertainty.md
      - decisions.md
      - plots.md
      - saved-models.md
  - Case studies:
      - case-crania.md
      - case-visits.md
      - case-genes.md
  - The Bayesian model:
      - maths.md
      - priors.md
      - sampling.md
      - pymc.md
  - Reference:
      - from-scikit-learn-and-r.md
      - troubleshooting.md
      - attributes.md
      - api.md
      - benchmarks.md
      - bibliography.md
      - architecture.md
