site_name: napari-saliency
site_description: Where people look in an image, and what pops out of it
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: scripts/
hooks: [docs/scripts/site_hooks.py]
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [tables, pymdownx.superfences, { toc: { permalink: true } }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - Jobs:
      - viewer.md
      - pop-out.md
      - study.md
      - design-checks.md
      - teach.md
      - large-images.md
  - Reference:
      - pictures.md
      - models.md
      - own-models.md
      - metrics.md
      - command-line.md
      - api.md
      - model-file.md
      - limits.md
  - Methods and results:
      - buzatu.md
      - stentiford.md
      - accuracy.md
      - speed.md
  - development.md
  - changelog.md
