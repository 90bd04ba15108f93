site_name: kernelopt
theme:
  name: material
  font: false
nav:
  - index.md
  - models.md
  - solving.md
  - certificates.md
  - kernels.md
  - losses.md
  - constraints.md
  - networks.md
  - tuning.md
  - saving.md
  - scikit-learn.md
  - teaching.md
  - performance.md
  - architecture.md
  - api.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            docstring_options: {warnings: false}
            merge_init_into_class: true
            separate_signature: true
            filters: ["!^_"]
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
extra_javascript:
  - https://unpkg.com/mathjax@3/es5/tex-svg.js
extra_css:
  - wide.css
